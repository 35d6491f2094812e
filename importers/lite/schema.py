"""The slots of the tables in a `.ms` file, in the notation of `records.slots`."""

MODEL = """~name:str version:str ~framework inputs:[u32] outputs:[u32] ~pool_size nodes:[table]
    tensors:[table] subgraphs:[table] obfuscated:bool protection"""
SUBGRAPH = "~name:str ~inputs:[u32] ~outputs:[u32] nodes:[u32] ~tensors:[u32]"
NODE = "name:str ~kind primitive:table inputs:[u32] outputs:[u32] quantisation:i32 ~device"
PRIMITIVE = "tag:u8 attrs:table"
TENSOR = """~kind:i32 type:i32 dims:[i32] format:i32 ~references ~offset data:[u8]
    quantisation:[table] clusters:[f32] name:str huffman:bool compression:i32
    external:[table]"""
QUANTISATION = """scale:f64=1 zero_point:i32 ~min ~max ~narrow_range bits:i32=8 inited:bool
    variance_correction:f32=1 mean_correction:f32 ~target_type ~rounding ~multiplier"""
EXTERNAL = "~checksum location:str offset length=-1"

_NAMES = """
    Abs Activation ActivationGrad Adam AddFusion AdderFusion AddGrad AddN All ApplyMomentum
    ArgMaxFusion ArgMinFusion Assert Assign AssignAdd AudioSpectrogram AvgPoolFusion AvgPoolGrad
    BatchNorm BatchNormGrad BatchToSpace BatchToSpaceND BiasAdd BinaryCrossEntropy
    BinaryCrossEntropyGrad BiasAddGrad BroadcastTo Cast Ceil Clip Concat Attention
    Conv2DBackpropFilterFusion Conv2DBackpropInputFusion Conv2DFusion Conv2dTransposeFusion Cos
    ConstantOfShape Crop CustomExtractFeatures CustomNormalize CustomPredict DeConv2DGradFilter
    Depend DepthToSpace DetectionPostProcess DivFusion DivGrad Dropout DropoutGrad Elu Eltwise Equal
    EmbeddingLookupFusion ExpFusion ExpandDims FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsPerChannel FftReal FftImag Flatten FlattenGrad Floor FloorDiv FloorMod
    Fill FullConnection FusedBatchNorm Gather GatherNd Greater GreaterEqual HashtableLookup
    InstanceNorm LayerNormFusion LeakyRelu Less LessEqual Log LogGrad LogicalAnd LogicalNot
    LogicalOr LpNormalization LRN LshProjection LSTM L2NormalizeFusion MatMulFusion Maximum
    MaximumGrad MaxPoolFusion MaxPoolGrad SwitchLayer Mfcc Minimum MinimumGrad Mod MulFusion MulGrad
    Neg NegGrad NotEqual NonMaxSuppression OneHot OnesLike PadFusion PartialFusion PowerGrad
    PowFusion PriorBox PReLUFusion QuantDTypeCast Rank Range Reciprocal RealDiv ReduceFusion Reshape
    Resize ReverseSequence ReverseV2 Rfft ROIPooling Round Rsqrt ScaleFusion ScatterNd SGD Shape
    SigmoidCrossEntropyWithLogits SigmoidCrossEntropyWithLogitsGrad Sin SkipGram SliceFusion
    SmoothL1Loss SmoothL1LossGrad Softmax SoftmaxCrossEntropyWithLogits SpaceToBatch SpaceToBatchND
    SpaceToDepth SparseSoftmaxCrossEntropyWithLogits SparseToDense Split Sqrt Squeeze Square
    SquaredDifference Stack StridedSlice SubFusion SubGrad Switch TensorListFromTensor
    TensorListGetItem TensorListReserve TensorListSetItem TensorListStack TileFusion TopKFusion
    Transpose Unique UnsortedSegmentSum Unsqueeze Unstack LSTMGrad Where ZerosLike Select
    ScatterNdUpdate GRU NonZero InvertPermutation Size RandomStandardNormal CropAndResize Erf
    StridedSliceGrad IsFinite LinSpace UniformReal AbsGrad RsqrtGrad SqrtGrad LayerNormGrad
    ResizeGrad Splice LogSoftmax Call Custom CumSum SplitWithOverlap GenOP RaggedRange GLU
    TensorArray TensorArrayRead TensorArrayWrite Affine AllGather ReduceScatter DynamicQuant
    LSTMGradData LSTMGradWeight RandomNormal NLLLoss NLLLossGrad FormatTranspose GatherD
    GroupNormFusion Log1p TensorScatterAdd SparseFillEmptyRows SparseReshape SparseSegmentSum
    ScatterElements Triu Tril AdamWeightDecay FillV2
"""
NAMES = dict(enumerate(_NAMES.split(), start=1))
"""Every primitive, by its tag."""

_POOL = """kernel:[i64] strides:[i64] pads:[i64] pad_mode:i8 round_mode:i8 ~format:i32 global:bool
    activation:i8"""

# Images are NHWC whatever `format` says, and weights tell the sizes that some slots repeat.
LAYOUTS = {
    **dict.fromkeys(("AddFusion", "DivFusion", "MulFusion", "SubFusion"), "activation:i8"),
    **dict.fromkeys(("Concat", "LogSoftmax", "OneHot", "Stack", "Unstack"), "axis"),
    **dict.fromkeys(("ReverseV2", "SliceFusion", "Softmax", "Squeeze", "Unsqueeze"), "axes:[i64]"),
    **dict.fromkeys(("BatchToSpace", "BatchToSpaceND"), "block:[i64] crops:rows"),
    **dict.fromkeys(("SpaceToBatch", "SpaceToBatchND"), "block:[i64] paddings:rows"),
    "Activation": "type:i8 alpha:f32 min:f32 max:f32 approximate:bool",
    "All": "keep_dims",
    "ArgMaxFusion": "axis top_k=1 keep_dims:bool out_max_value:bool",
    "ArgMinFusion": "axis top_k keep_dims:bool out_max_value:bool",
    "Assert": "~summarize",
    "AvgPoolFusion": _POOL,
    "BatchNorm": "epsilon:f32 ~format is_training:bool",
    "BiasAdd": "~format",
    "BroadcastTo": "shape:[i64]",
    "Clip": "max:f32 min:f32",
    "ConstantOfShape": "dtype value:[f32]",
    "Conv2DFusion": """~format:i32 ~kernel:[i64] strides:[i64] dilations:[i64] pad_mode:i8
        pads:[i64] ~mode group ~in_channels ~out_channels activation:i8""",
    "Conv2dTransposeFusion": """~format ~kernel strides:[i64] dilations:[i64] pad_mode:i8 ~pad
        pads:[i64] ~mode group ~in_channels ~out_channels activation:i8 output_paddings:[i64]""",
    "Crop": "axis offsets:[i64]",
    "CropAndResize": "method:i8 extrapolation_value:f32",
    "CumSum": "exclusive:bool reverse:bool",
    "Custom": "type:str ~attributes",
    "DepthToSpace": "block ~format mode:str",
    "DetectionPostProcess": """~format ~input_size scale:[f32] iou_threshold:f32 score_threshold:f32
        max_detections detections_per_class classes_per_detection classes regular_nms:bool
        quantised:bool""",
    "Dropout": "~keep_probability",
    "DynamicQuant": "symmetric:bool dtype=32 per_channel:bool ~axis ~transpose:bool",
    "Eltwise": "mode:i8",
    "Elu": "alpha:f32",
    "ExpFusion": "base:f32=-1 scale:f32=1 shift:f32",
    "Flatten": "axis=1",
    "FormatTranspose": "source:i32=1 target:i32=1",
    "FullConnection": "has_bias:bool use_axis:bool axis activation:i8",
    "FusedBatchNorm": "epsilon:f32=1e-4 ~momentum ~mode",
    "GLU": "axis=-1",
    "GRU": "bidirectional:bool",
    "GroupNormFusion": "groups epsilon:f32=1e-5 ~affine:bool",
    "InstanceNorm": "epsilon:f32",
    "L2NormalizeFusion": "axes:[i64] epsilon:f32 activation:i8",
    "LRN": "radius bias:f32 alpha:f32 beta:f32 region:str",
    "LSTM": """bidirectional:bool ~has_bias ~input_size ~hidden_size layers ~directions ~dropout
        zoneout_cell:f32 zoneout_hidden:f32 projection_size""",
    "LayerNormFusion": "begin_norm_axis epsilon:f32=1e-5 ~affine:bool begin_params_axis",
    "LeakyRelu": "alpha:f32",
    "MatMulFusion": "transpose_a:bool transpose_b:bool activation:i8",
    "MaxPoolFusion": _POOL,
    "NonMaxSuppression": "center_point_box",
    "PReLUFusion": "channel_shared:bool",
    "PadFusion": "paddings:rows mode:i8 value:f32",
    "PowFusion": "scale:f32=1 shift:f32",
    "PriorBox": """min_sizes:[i64] max_sizes:[i64] aspect_ratios:[f32] variances:[f32] image_width
        image_height step_width:f32 step_height:f32 clip:bool flip:bool offset:f32""",
    "QuantDTypeCast": "~source_type dtype axis",
    "Range": "~dtype start limit delta=1",
    "ReduceFusion": "keep_dims:bool mode:i8 to_end:bool coeff:f32",
    "Resize": """~format method:i8 height width keep_aspect_ratio:bool coordinates:i8
        cubic_coefficient:f32 ~exclude_outside ~extrapolation_value ~nearest_mode""",
    "ScaleFusion": "axis activation:i8",
    "ScatterElements": "axis",
    "SpaceToDepth": "block ~format",
    "Split": "count sizes:[i64] axis",
    "StridedSlice": "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
    "TileFusion": "axes:[i64]",
    "TopKFusion": "sorted:bool=1 axis ~largest",
}
"""The attributes of the primitives that have any."""
