"""The parts of a concat are computed where they belong, by each kernel that can do so."""

from ms_opt.dialects import kernel, ms
from ms_opt.lowering.kernels import lower


def concat(g, *parts, axis=-1):
    parts = [g(part) if isinstance(part, ms.TensorOp) else part for part in parts]
    return g(ms.ConcatOp(parts, axis % len(ms.shape_of(parts[0]))))


def copies(g):
    lower(lowered := g.module())
    return sum(isinstance(op, kernel.CopyOp) for op in lowered.walk())


def test_channels_of_images(g, everywhere):
    image, same = (2, 8, 9, 33), {"pads": (1, 1, 1, 1)}
    parts = [
        g.conv(image, 5, (1, 1), activation="relu"),
        g.conv((2, 8, 9, 3), 19, (3, 3), **same),
        g.conv(image, 35, (3, 3), activation="silu", **same),
        g.conv(image, 33, (3, 3), 33, activation="gelu", **same),
        ms.MaxPool2dOp(g.normal(*image), (3, 3), format="nhwc", **same),
        ms.AvgPool2dOp(g.normal(*image), (3, 3), format="nhwc", **same),
        ms.TanhOp(g.normal(*image)),
    ]
    g.case(concat(g, *parts))
    assert copies(g) == 0
    g.check(everywhere)


def test_a_part_is_read_where_it_lies(g, everywhere):
    """As in DenseNet, each concat holds the one before."""
    x = g(ms.TanhOp(g.normal(1, 8, 8, 32)))
    for filters, taps, groups in [(32, 3, 1), (64, 3, 64), (7, 1, 1), (3, 3, 1)]:
        depth = ms.shape_of(x)[-1] // groups
        weight = g.weight(filters, taps, taps, depth, scale=(taps * taps * depth) ** -0.5)
        y = g(ms.Conv2dOp(x, weight, format="nhwc", groups=groups, pads=(taps // 2,) * 4))
        x = concat(g, x, ms.AddOp(y, x) if filters == ms.shape_of(x)[-1] else y)
    g.case(ms.NegOp(x))
    assert copies(g) == 0
    g.check(everywhere)


def test_every_axis(g, native):
    for axis in range(3):
        product = ms.MatMulOp(g.normal(2, 3, 7), g.weight(7, 5))
        g.case(concat(g, product, ms.SoftmaxOp(g.normal(2, 3, 5), 2), g.normal(2, 3, 5), axis=axis))
    g.check(native)


def test_parts_with_other_uses(g, native):
    def part(*shape):
        return g(ms.NegOp(g.normal(*shape)))

    twice, shared, result = part(3, 4), part(3, 4), g.case(part(3, 4))
    g.case(concat(g, twice, twice, shared, result), exact=True)
    g.case(concat(g, part(2, 4), shared, axis=0), exact=True)
    for shape in [(12,), (2, 6), (4, 3), (6, 2), (3, 2, 2)]:
        g.case(concat(g, part(3, 1), x := part(3, 4)), exact=True)
        g.case(ms.AbsOp(g.reshape(x, shape)), exact=True)
    flat = part(12)
    g.case(concat(g, g.reshape(flat, (3, 4)), part(3, 2)), exact=True)
    g.case(concat(g, g.transpose(part(4, 3), (1, 0)), part(3, 2)), exact=True)
    g.case(concat(g, part(3, 0), part(3, 2)), exact=True)
    g.case(concat(g, x := part(3, 4), part(3, 2)), exact=True)
    g.case(ms.AbsOp(g(ms.SliceOp(g.reshape(x, (12,)), 0, 3, 6))), exact=True)
    g.check(native)
