"""The matcher by itself: each way to match, beside a way not to."""

import pytest

from ms_opt.dialects import ms
from ms_opt.transforms.rewrite.matcher import Capture, Miss, Op, Product, Reshaped, Scalar, match
from tests.support.graphs import parse

X, Y = Capture("x"), Capture("y")


def value_of(body):
    module = parse(f"""
        func.func @f(%a: tensor<2x4xf32>, %b: tensor<2x4xf32>) {{
          %two = ms.constant 2.0 : tensor<f32>
          %zero = ms.constant 0.0 : tensor<f32>
          %exp = ms.exp %b
          {body.replace(";", " ")}
          func.return
        }}""")
    return ms.entry_function(module).get_return_op().prev_op.results[0]


def names(found):
    return {name: value.name_hint for name, value in found.values.items()}


@pytest.mark.parametrize(
    ("pattern", "body", "captures"),
    [
        (X + Op(ms.ExpOp, Y), "%r = ms.add %exp, %a", {"x": "a", "y": "b"}),
        (X + Op(ms.ExpOp, X), "%r = ms.add %exp, %b", {"x": "b"}),
        ((X - 2) | (X + 2), "%r = ms.add %two, %a", {"x": "a"}),
        (Op(ms.ExpOp).named("e") - X, "%r = ms.sub %exp, %a", {"e": "exp", "x": "a"}),
        (X * X, "%r = ms.pow %a, %two", {"x": "a"}),
        (0.5 * X * Op(ms.ExpOp), "%h = ms.div %exp, %two; %r = ms.mul %a, %h", {"x": "a"}),
        (X / Op(ms.ExpOp), "%i = ms.reciprocal %exp; %r = ms.mul %i, %a", {"x": "a"}),
        # A factor may itself be a product.
        (
            X * Op(ms.NegOp, X),
            "%d = ms.mul %a, %two; %n = ms.neg %d; %r = ms.mul %d, %n",
            {"x": "d"},
        ),
        (Reshaped(Op(ms.ExpOp, X)), "%r = ms.reshape %exp [1, 2, 4]", {"x": "b"}),
    ],
)
def test_match(pattern, body, captures):
    assert names(match(pattern, value_of(body))) == captures


@pytest.mark.parametrize(
    ("pattern", "body", "reason"),
    [
        (X - Op(ms.ExpOp), "%r = ms.sub %exp, %a", "the input %a stands where ms.exp should be"),
        (X + Op(ms.ExpOp, X), "%r = ms.add %exp, %a", "%b stands where the input %a should appear"),
        (X + 3, "%r = ms.add %a, %two", "is 2, not 3"),
        (X + Scalar("c"), "%r = ms.add %a, %b", "is not a constant with a single value"),
        (2 * Op(ms.ExpOp), "%r = ms.div %exp, %two", "scales by 0.5, not 2"),
        (X / Op(ms.ExpOp), "%r = ms.div %exp, %a", "stands where"),
        (Product.scaled(Op(ms.ExpOp), "c"), "%r = ms.div %exp, %zero", "stands where"),
        (Op(ms.ExpOp, check=lambda op: "will not do"), "", "ms.exp .%exp. will not do"),
        (Reshaped(Op(ms.ExpOp)), "%r = ms.reshape %exp [4, 2]", "ms.reshape .* stands where"),
    ],
)
def test_miss(pattern, body, reason):
    with pytest.raises(Miss, match=reason):
        match(pattern, value_of(body))


def test_numbers_are_captured():
    value = value_of("%s = ms.add %a, %two; %h = ms.div %s, %two; %r = ms.div %h, %two")
    assert match(Product.scaled(X + Scalar("c"), "scale"), value).numbers == {"c": 2, "scale": 0.25}
