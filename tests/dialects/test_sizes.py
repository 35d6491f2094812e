"""The algebra of sizes says nothing that is false for some values of the symbols."""

import operator
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.parser import Parser

from ms_opt.dialects import ms
from ms_opt.dialects.ms.sizes import dims
from ms_opt.dialects.ms.sizes.syntax import parse_dim
from ms_opt.importers.common.shapes import named_size
from tests.support.graphs import context

A, B = map(ms.symbol, "ab")
POINTS = [{"a": a, "b": b} for a, b in product([0, 1, 2, 3, 7, 12], repeat=2)]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def _combined(parts):
    """Each formula comes with its values at `POINTS`, which plain integers give."""

    def applied(symbolic, plain, x, y):
        return symbolic(x[0], y[0]), list(map(plain, x[1], y[1]))

    both = [(f, f) for f in (operator.add, operator.sub, operator.mul)]
    both += [(dims.minimum, min), (dims.maximum, max)]
    divisors = st.sampled_from(
        [_leaf(2), _leaf(3), _leaf(4), (B + 1, [p["b"] + 1 for p in POINTS])]
    )
    return st.one_of(
        *(st.builds(applied, *map(st.just, pair), parts, parts) for pair in both),
        *(
            st.builds(applied, st.just(f), st.just(f), parts, divisors)
            for f in (operator.floordiv, operator.mod)
        ),
    )


def _leaf(x):
    return (ms.symbol(x), [p[x] for p in POINTS]) if isinstance(x, str) else (x, [x] * len(POINTS))


FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "a", 0, 1, 2, 5, -3]).map(_leaf), _combined, max_leaves=6
)


def values_of(size):
    return [dims.substitute(size, point) for point in POINTS]


@SEEDED
@given(FORMULAS)
def test_a_formula_keeps_its_values_its_bounds_and_its_text(formula):
    size, values = formula
    assert values_of(size) == values
    low, high = dims.bounds(size, dict.fromkeys("ab", (0, 12)))
    assert low <= min(values) <= max(values) <= high
    assert parse_dim(Parser(context(), str(size))) == size


@SEEDED
@given(FORMULAS, FORMULAS, st.sampled_from(["==", "<="]))
def test_what_is_decided_is_true(first, second, relation):
    (m, ms_), (n, ns) = first, second
    holds = list(map(operator.eq if relation == "==" else operator.le, ms_, ns))
    guard = ms.Guard(m, relation, n)
    assert guard.decided is None or set(holds) == {guard.decided}
    assert [guard.simplified().substituted(point).decided for point in POINTS] == holds
    if (quotient := dims.exact_quotient(m, n)) is not None:
        assert list(map(operator.mul, values_of(quotient), ns)) == ms_


@pytest.mark.parametrize(
    ("size", "text"),
    [
        ((A + B) * (A - B) + B * B, "a * a"),
        (A * B * 384 // (12 * B), "32 * a"),
        (((A - 1) // 2 + 1 - 1) // 2 + 1, "(a + 3) floordiv 4"),
        (dims.minimum(A, A + B), "a"),
        (A + 1 - A, "1"),
    ],
)
def test_normal_forms(size, text):
    assert str(size) == text


def test_an_order_that_depends_on_the_symbols_is_not_guessed():
    assert not dims.is_at_most(A, B)
    assert not dims.is_at_most(B, A)
    with pytest.raises(TypeError):
        _ = A < B


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("a + b", A + B),
        ("2*a", 2 * A),
        ("batch size", ms.symbol("batch_size")),
        ("((a - 1)//2) + 1", ms.symbol("a_1_2_1")),
        ("min", ms.symbol("size_min")),
        *((text, ms.DYNAMIC) for text in ("", "?", "None", "-1", b"\xff")),
    ],
)
def test_names_in_files(text, size):
    assert named_size(text) == size
