"""Norms and activations in the ways that exporters spell them."""

import math

from ms_opt.dialects import ms
from ms_opt.dialects.ms.sizes.dims import typical


def times(g, x, number):
    if g.one_in(4):
        return g(ms.DivOp(x, g.scalar(1 / number, x)))
    return either_way(g, ms.MulOp, x, g.scalar(number, x))


def plus(g, x, number):
    return either_way(g, ms.AddOp, x, g.scalar(number, x))


def either_way(g, op_type, x, y):
    return g(op_type(y, x) if g.one_in(3) else op_type(x, y))


def activation(g, x, regular=False):
    """If `regular`, one that a feed-forward can hold."""

    def gelu(odd):
        return either_way(g, ms.MulOp, times(g, x, 0.5), plus(g, odd, 1))

    def cubic():
        return g(ms.AddOp(x, times(g, g(ms.PowOp(x, g.scalar(3, x))), 0.044715)))

    def relu6(y):
        return g(ms.MinimumOp(g(ms.MaximumOp(y, g.scalar(0, y))), g.scalar(6, y)))

    spellings = [
        lambda: g(ms.ReluOp(x)),
        lambda: g(g.pick([ms.TanhOp, ms.SigmoidOp, ms.SiluOp, ms.HardSwishOp, ms.Relu6Op])(x)),
        lambda: g(ms.GeluOp(x, g.one_in(2))),
        lambda: gelu(g(ms.ErfOp(times(g, x, math.sqrt(0.5))))),
        lambda: gelu(g(ms.TanhOp(times(g, cubic(), math.sqrt(2 / math.pi))))),
        lambda: either_way(g, ms.MulOp, x, g(ms.SigmoidOp(x))),
        lambda: either_way(g, ms.MulOp, x, g(ms.SigmoidOp(times(g, x, 1.702)))),
        lambda: relu6(x),
        lambda: times(g, g(ms.MulOp(x, relu6(plus(g, x, 3)))), 1 / 6),
        lambda: either_way(g, ms.MaximumOp, x, times(g, x, g.pick([0.1, 2, -0.5]))),
    ]
    return g.pick(spellings[:-1] if regular else spellings)()


def norm(g, x, centred, regular=False):
    """A layer norm if `centred`, and else an RMS norm. If `regular`, only the first has a beta."""
    width, dtype = ms.dims_of(x)[-1], ms.dtype_of(x)
    epsilon = g.pick([1e-3, 0.25])
    gamma = None if g.one_in(8) else g.weight((width,), dtype)
    beta = g.weight((width,), dtype) if centred != (not regular and g.one_in(12)) else None
    if not width or not g.one_in(2):
        return g((ms.LayerNormOp if centred else ms.RmsNormOp)(x, gamma, beta, epsilon=epsilon))

    def mean(y):
        if g.one_in(4):
            return times(g, g(ms.ReduceSumOp(y, [-1], True)), 1 / width)
        return g(ms.ReduceMeanOp(y, [-1], True))

    y = g(ms.SubOp(x, centre := mean(x))) if centred else x
    variance = plus(g, mean(g(ms.SquareOp(y) if g.one_in(2) else ms.MulOp(y, y))), epsilon)
    if centred and gamma and beta and g.one_in(4):
        gain = g(ms.MulOp(g(ms.RsqrtOp(variance)), gamma))
        return g(ms.AddOp(g(ms.MulOp(x, gain)), g(ms.SubOp(beta, g(ms.MulOp(centre, gain))))))
    if g.one_in(2):
        y = either_way(g, ms.MulOp, y, g(ms.RsqrtOp(variance)))
    else:
        y = g(ms.DivOp(y, g(ms.SqrtOp(variance))))
    y = either_way(g, ms.MulOp, y, gamma) if gamma else y
    return either_way(g, ms.AddOp, y, beta) if beta else y


def softmax(g, x, axis):
    if not ms.size_of(x) or not g.one_in(5):
        return g(ms.SoftmaxOp(x, axis))
    weights = g(ms.ExpOp(g(ms.SubOp(x, g(ms.ReduceMaxOp(x, [axis], True))))))
    return g(ms.DivOp(weights, g(ms.ReduceSumOp(weights, [axis], True))))


def dense(g, x, outputs, biased=True):
    *leading, width = ms.dims_of(x)
    dtype, scale = ms.dtype_of(x), max(typical(width), 1) ** -0.5
    rows = g.reshape(x, (math.prod(leading), width)) if width and g.one_in(4) else x
    if g.one_in(4):
        weight = g.transpose(g.weight((outputs, width), dtype, scale), (1, 0))
    else:
        weight = g.weight((width, outputs), dtype, scale)
    y = g(ms.MatMulOp(rows, weight))
    if biased and not g.one_in(16):
        y = either_way(g, ms.AddOp, y, g.weight((outputs,), dtype, 0.5))
    return g.reshape(y, (*leading, outputs))
