builtin.module attributes {ms.version = 2 : i64} {
  func.func @main(%x: tensor<?x?x4xf32, #ms.dims<batch, length>> {ms.axes = #ms.dims<batch, length, 4>}, %cache: tensor<?x?x4xf32, #ms.dims<batch, past>> {ms.axes = #ms.dims<batch, past, 4>}, %cached: tensor<i1>) -> (tensor<?x4xf32, #ms.dims<batch>>, tensor<?x?x4xf32, #ms.dims<batch, (min(4, length) + 1) floordiv 2>>, tensor<i64>) attributes {ms.outputs = ["total", "half", "count"]} {
    ms.guard length <= 64
    %0 = ms.bind_symbol %cached "taken" : tensor<i1>
    %1 = tensor.extract %0[] : tensor<i1>
    %all = scf.if %1 -> (tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>) {
      %both = ms.concat %cache, %x <axis = 1> : tensor<?x?x4xf32, #ms.dims<batch, length + past>>
      %2 = tensor.cast %both : tensor<?x?x4xf32, #ms.dims<batch, length + past>> to tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>
      scf.yield %2 : tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>
    } else {
      %3 = tensor.cast %x : tensor<?x?x4xf32, #ms.dims<batch, length>> to tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>
      scf.yield %3 : tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>
    }
    %steps = ms.iota [past * taken + length] : tensor<?xi64, #ms.dims<past * taken + length>>
    %column = ms.reshape %steps [-1, 1] : tensor<?xi64, #ms.dims<past * taken + length>> -> tensor<?x1xi64, #ms.dims<past * taken + length>>
    %floats = ms.cast %column <to = f32> : tensor<?x1xi64, #ms.dims<past * taken + length>> -> tensor<?x1xf32, #ms.dims<past * taken + length>>
    %placed = ms.add %all, %floats : tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>>
    %total = ms.reduce_sum %placed [1] : tensor<?x?x4xf32, #ms.dims<batch, past * taken + length>> -> tensor<?x4xf32, #ms.dims<batch>>
    %half = ms.slice %x <axis = 1, start = 0, stop = 4, step = 2> : tensor<?x?x4xf32, #ms.dims<batch, length>> -> tensor<?x?x4xf32, #ms.dims<batch, (min(4, length) + 1) floordiv 2>>
    %count = ms.dim [length] : tensor<i64>
    func.return %total, %half, %count : tensor<?x4xf32, #ms.dims<batch>>, tensor<?x?x4xf32, #ms.dims<batch, (min(4, length) + 1) floordiv 2>>, tensor<i64>
  }
}

