"""ONNX graphs with sizes that follow from data, in ONNX's own text."""

import math

import onnx

INTEGERS = """
    i0 = Constant<value = int64 {0}>()  i1 = Constant<value = int64 {1}>()
    v0 = Constant<value = int64[1] {0}>()  v1 = Constant<value = int64[1] {1}>()
    back = Constant<value = int64[1] {-1}>()
    end = Constant<value = int64[1] {9223372036854775807}>()
"""


def _weights(count):
    return "{" + ", ".join(f"{math.sin(n * n) / 3:.3f}" for n in range(count)) + "}"


MASKED = f"""(float[n, 4] x, bool[n] mask) => (
    int64[2, ?] places, float[4] sum, float[4] peak, float[4, 4] gram, float[?, 4] padded,
    float[?, 4] steps, float[?, ?] weights, float[?, 4] running, float[n, 4] assigned
) {{ {INTEGERS}
    zero = Constant<value = float {{0}}>()
    positive = Greater(x, zero)  places = NonZero(positive)
    hits = NonZero(mask)  index = Transpose(hits)  rows = GatherND(x, index)
    selected = Compress<axis = 0>(x, mask)
    sum = ReduceSum<keepdims = 0>(rows, v0)  peak = ReduceMax<keepdims = 0>(rows, v0)
    columns = Transpose(rows)  gram = MatMul(columns, rows)
    pads = Constant<value = int64[4] {{1, 0, 2, 0}}>()  padded = Pad(rows, pads)
    later = Slice(rows, v1, end)  earlier = Slice(rows, v0, back)  steps = Sub(later, earlier)
    scores = MatMul(rows, columns)  weights = Softmax(scores)  running = CumSum(rows, i0)
    twice = Add(rows, selected)  assigned = ScatterND(x, index, twice)
}}"""

SIZED_BY_INPUTS = f"""(float[6, n] x, int64[2] shape, int64[1] start, int64[1] stop,
    float step) => (
    float[?, ?] reshaped, float[?, n] part, float[6, ?] reversed, float[?] range, float[?,
    3] filled,
    float[?, n] padded
) {{ {INTEGERS}
    reshaped = Reshape(x, shape)  part = Slice(x, start, stop)
    down = Constant<value = int64[1] {{-2}}>()  reversed = Slice(x, stop, start, v1, down)
    first = Constant<value = float {{0.5}}>()  last = Constant<value = float {{3}}>()
    range = Range(first, last, step)
    three = Constant<value = int64[1] {{3}}>()  length = Abs(stop)
    size = Concat<axis = 0>(length, three)  filled = Expand(step, size)
    pads = Concat<axis = 0>(start, v0, v1, v0)  padded = Pad(x, pads, step)
}}"""

SPEECH = f"""(float[1, 4, n] x, int64[n] durations) => (float[1, 2, ?] y) <
    float[4, 3, 7] up = {_weights(84)}, float[2, 3, 3] filter = {_weights(18)}
> {{ {INTEGERS}
    ends = CumSum(durations, i0)  total = ReduceMax<keepdims = 0>(ends)
    starts = Sub(ends, durations)
    frames = Range(i0, total, i1)  after = Unsqueeze(starts, v1)  before = Unsqueeze(ends, v1)
    begun = GreaterOrEqual(frames, after)  open = Less(frames, before)  inside = And(begun, open)
    path = Cast<to = 1>(inside)  repeated = MatMul(x, path)
    scales = Constant<value = float[3] {{1, 1, 2}}>()
    fine = Resize<mode = "linear">(repeated, , scales)
    wave = ConvTranspose<strides = [3], pads = [2, 1]>(fine, up)
    y = Conv<dilations = [2], pads = [2, 2]>(wave, filter)
}}"""

GROWING = f"""(float[n, 3] x, int64 trips) => (float[?, 3] grown, float[?] shrunk,
    float[3] total) {{
    {INTEGERS}
    go = Constant<value = bool {{1}}>()  flat = Reshape(x, back)
    sum = ReduceSum<keepdims = 0>(x, v0)
    grown, shrunk, total = Loop(trips, go, x, flat, sum) <body = body (
        int64 i, bool more, float[?, 3] rows, float[?] rest, float[3] h
    ) => (bool again, float[?, 3] longer, float[?] shorter, float[3] new) {{
        again = Identity(more)  mean = ReduceMean(rows, v0)  row = Sin(mean)
        longer = Concat<axis = 0>(row, rows)  shorter = Slice(rest, v1, end)
        left = ReduceSum<keepdims = 0>(rest)  new = Add(h, left)
    }}>
}}"""

CHUNKED = f"""(float[7, 2] x, int64 trips) => (float[?, 2] y) {{ {INTEGERS}
    go = Constant<value = bool {{1}}>()  none = Slice(x, v0, v0)
    three = Constant<value = int64[1] {{3}}>()  pads = Constant<value = int64[4] {{0, 0, 1, 0}}>()
    y = Loop(trips, go, none) <body = body (int64 i, bool more, float[?, 2] rows)
        => (bool again, float[?, 2] longer) {{
        again = Identity(more)  start = Mul(i, three)  stop = Add(start, three)
        chunk = Slice(x, start, stop)  padded = Pad(chunk, pads)
        longer = Concat<axis = 0>(rows, padded)
    }}>
}}"""

RESIZED = """(float[1, 2, h, w] x, float[1, 1, m, n] like) => (
    float[1, 2, ?, ?] scaled, float[1, 2, ?, ?] alike, float[1, 2, 8, 4] fixed
) {
    scales = Constant<value = float[4] {1, 1, 1.5, 0.7}>()  scaled = Resize<ATTRIBUTES>(x, , scales)
    kept = Shape<end = 2>(x)  wanted = Shape<start = 2>(like)
    sizes = Concat<axis = 0>(kept, wanted)  alike = Resize<ATTRIBUTES>(x, , , sizes)
    numbers = Constant<value = int64[4] {1, 2, 8, 4}>()  fixed = Resize<ATTRIBUTES>(x, , , numbers)
}"""


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 19]> main {text}')
