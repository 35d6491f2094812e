"""Each limit, just under it and just over it. What is over takes no memory to refuse."""

import re

import numpy as np
import onnx
import pytest
from onnx.helper import make_function, make_node, make_opsetid

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms import builders
from ms_opt.runtime import compile_model, load_module, random_inputs
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.support import limits
from ms_opt.transforms.fold_constants import FoldConstantsPass
from tests.support.model_files import Mindir, onnx_input, onnx_model, ops_of, save
from tests.support.paths import ROOT


def assert_limit(limit, attempt, message=None):
    """Gives what `attempt` makes of the limit itself."""
    with pytest.raises(MsOptError, match=message or f"limit.* {limit}"):
        attempt(limit + 1)
    return attempt(limit)


def negation(shape):
    kind = f"tensor<{''.join(f'{size}x' for size in shape)}f32>"
    return f"func.func @main(%x: {kind}) -> {kind} {{ %y = ms.neg %x func.return %y : {kind} }}"


@pytest.fixture(params=["text", "onnx", "input shape"])
def with_input(request, parse, tmp_path):
    def load(shape):
        if request.param == "text":
            return parse(negation(shape))
        declared = shape if request.param == "onnx" else None
        model = onnx_model([make_node("Neg", ["x"], ["y"])], [onnx_input("x", declared)])
        return load_module(save(model, tmp_path), None if declared else {"x": shape})

    return load


def test_the_manual_states_each_limit():
    manual = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `(MAX_\w+)` \| (2\^)?(\d+) \|", manual)
    stated = {name: 2 ** int(number) if power else int(number) for name, power, number in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def test_rank(with_input):
    module = assert_limit(limits.MAX_RANK, lambda rank: with_input([1] * rank))
    x = np.ones([1] * limits.MAX_RANK, np.float32)
    np.testing.assert_array_equal(compile_model(module, "numpy")(x)[0], -x, strict=True)


def test_declared_size(with_input):
    assert_limit(limits.MAX_ELEMENTS, lambda size: with_input([size]))
    assert_limit(limits.MAX_ELEMENTS, lambda size: with_input([0, size]))


def test_inferred_size(parse):
    text = "%a = ms.constant 1.0 : tensor<f32>\n%b = ms.broadcast %a [{}]"
    message = "input.mlir:2:.*above the limit"
    assert_limit(limits.MAX_ELEMENTS, lambda size: parse(text.format(size)), message)


def test_random_inputs(parse, monkeypatch):
    with pytest.raises(MsOptError, match=r'input "x" has the shape .*--inputs'):
        random_inputs.random_inputs(parse(negation([limits.MAX_RANDOM_ELEMENTS + 1])))
    monkeypatch.setattr(random_inputs, "MAX_RANDOM_ELEMENTS", 6)
    assert_limit(6, lambda size: random_inputs.random_inputs(parse(negation([size]))))


def test_a_dense_splat(parse):
    text = "builtin.module attributes {{my.a = dense<0.0> : tensor<{}xf32>}} {{}}"
    assert_limit(limits.MAX_DENSE_SPLAT, lambda size: parse(text.format(size)))


def test_a_computed_attribute(tmp_path):
    def load(size):
        nodes = [
            make_node("Expand", ["one", "size"], ["ones"]),
            make_node("ReduceMax", ["ones"], ["shape"]),
            make_node("Unsqueeze", ["x", "shape"], ["y"]),
        ]
        weights = {"one": np.int64(1), "size": np.int64([size])}
        return load_module(save(onnx_model(nodes, [onnx_input("x", [2])], "y", weights), tmp_path))

    assert_limit(limits.MAX_EVALUATED_ELEMENTS, load, "an attribute is computed from .* too large")


def test_tables_and_parts(tmp_path):
    def load(op, shape, *operands, **attrs):
        net = Mindir()
        x = net.input(np.broadcast_to(np.float32(0), shape))
        return load_module(save(net.returning(net.op(op, x, *operands, **attrs)), tmp_path))

    net = Mindir()
    eye = net.op("Eye", 1, limits.MAX_EVALUATED_ELEMENTS + 1)
    with pytest.raises(MsOptError, match=f"Eye .* 0 to {limits.MAX_EVALUATED_ELEMENTS} positions"):
        load_module(save(net.returning(eye), tmp_path))
    assert len(builders.counting(limits.MAX_EVALUATED_ELEMENTS)) == limits.MAX_EVALUATED_ELEMENTS
    with pytest.raises(MsOptError, match=f"Unstack .* limit of {limits.MAX_PARTS}"):
        load("Unstack", (limits.MAX_PARTS + 1,), axis=0)
    assert len(builders.parts(2 * limits.MAX_PARTS, 2)) == limits.MAX_PARTS


def test_padding(tmp_path):
    def load(size, **attrs):
        node = make_node("MaxPool", ["x"], ["y"], **attrs)
        return load_module(save(onnx_model([node], [onnx_input("x", [1, 1, size])]), tmp_path))

    limit = limits.MAX_PADDING
    assert_limit(limit, lambda pad: load(4, kernel_shape=[1], pads=[pad, 0]))
    assert_limit(2 * limit, lambda pad: load(2 * limit, kernel_shape=[1], pads=[0, pad]))
    assert_limit(limit, lambda pad: load(4, kernel_shape=[2 * pad], auto_pad="SAME_UPPER"))
    overhang = {"strides": [2 * limit], "ceil_mode": 1}
    assert_limit(limit, lambda pad: load(4, kernel_shape=[4 + pad], **overhang))


@pytest.mark.parametrize("stop", [2.0**32 + 1, np.inf, np.nan])
def test_a_range_whose_end_is_an_input(tmp_path, stop):
    node, bounds = make_node("Range", ["a", "x", "a"], ["y"]), {"a": np.float64(1)}
    path = save(onnx_model([node], [onnx_input("x", [], np.float64)], "y", bounds), tmp_path)
    model = compile_model(path, "numpy")
    assert model(3.5)[0].tolist() == [1, 2, 3]
    with pytest.raises(MsOptError, match="elements are too many"):
        model(stop + 1)


@pytest.fixture
def folds(parse):
    def folds(result, *lines):
        """Whether nothing but constants is left."""
        body = "\n".join(lines)
        module = parse(f"func.func @main() -> {result} {{ {body} func.return %y : {result} }}")
        apply_passes(module, [FoldConstantsPass()])
        return all(isinstance(op, ms.ConstantOp) for op in ops_of(module))

    return folds


def test_folding_does_not_spell_out_a_large_splat(folds):
    def maximum(size):
        ones = f"%a = ms.constant 1 : tensor<{size}xi8>"
        return folds("tensor<i8>", ones, "%y = ms.reduce_max %a [0]")

    assert maximum(limits.MAX_EVALUATED_ELEMENTS)
    assert not maximum(limits.MAX_EVALUATED_ELEMENTS + 1)
    vast = f"tensor<{limits.MAX_ELEMENTS}xf16>"
    assert folds(vast, f"%a = ms.constant 1.0 : {vast}", "%y = ms.neg %a")


def test_fold_growth(folds):
    def grown(rows):
        pair = "%a = ms.constant [1, 2] : tensor<2xi8>"
        return folds(f"tensor<{rows}x2xi8>", pair, f"%y = ms.broadcast %a [{rows}, 2]")

    assert grown(limits.MAX_FOLD_GROWTH // 2 + 1)
    assert not grown(limits.MAX_FOLD_GROWTH // 2 + 2)


def test_fold_steps(folds):
    def negated(count):
        start = f"%v0 = ms.constant {list(range(65))} : tensor<65xi8>"
        chain = (f"%v{step + 1} = ms.neg %v{step}" for step in range(count - 1))
        return folds("tensor<65xi8>", start, *chain, f"%y = ms.neg %v{count - 1}")

    assert negated(limits.MAX_FOLD_STEPS)
    assert not negated(limits.MAX_FOLD_STEPS + 1)


def test_brackets(parse):
    def load(depth):
        lists = "[" * (depth - 1) + '"[[[" // [[[\n' + "]" * (depth - 1)
        return parse(f"builtin.module attributes {{my.a = {lists}}} {{}}")

    assert_limit(limits.MAX_BRACKET_DEPTH, load, "input.mlir:1:162: .* 128 brackets")


def nested(parse, depth, opening, closing):
    """A model that asserts its input inside `depth` ops."""
    return parse(
        "func.func @main(%x: tensor<i1>) -> tensor<i1> { %c = tensor.extract %x[] : tensor<i1>\n"
        "%never = ms.logical_not %x %n = tensor.extract %never[] : tensor<i1>\n"
        f"{opening * depth} %a = ms.assert %never {closing * depth} func.return %x : tensor<i1> }}"
    )


@pytest.mark.parametrize(
    ("limit", "opening", "closing", "message"),
    [
        (limits.MAX_REGION_DEPTH - 2, "scf.if %c {", "}", "regions nest more than 48 deep"),
        (
            limits.MAX_LOOP_DEPTH,
            "scf.while () : () -> () {",
            "scf.condition(%n) } do { scf.yield }",
            "loops nest more than 16 deep",
        ),
    ],
    ids=["regions", "loops"],
)
def test_control_flow(parse, limit, opening, closing, message):
    module = assert_limit(limit, lambda depth: nested(parse, depth, opening, closing), message)
    with pytest.raises(MsOptError, match="the condition is false"):
        compile_model(module, "numpy", optimize=False)(True)


def test_calls(tmp_path):
    def load(depth):
        model = onnx_model([make_node("f0", ["x"], ["y"], domain="my")], [onnx_input("x", [])])
        for level in range(depth):
            op, domain = (f"f{level + 1}", "my") if level + 1 < depth else ("Neg", "")
            body = [make_node(op, ["x"], ["y"], "n", domain=domain)]
            function = make_function("my", f"f{level}", "x", "y", body, [make_opsetid("", 24)])
            model.functions.append(function)
        return load_module(save(model, tmp_path))

    module = assert_limit(limits.MAX_CALL_DEPTH, load, "calls nest more than 128 deep")
    assert compile_model(module, "numpy")(2.0) == (-2,)
    with pytest.raises(MsOptError, match="call each other too deeply"):
        load(2000)


def test_messages(tmp_path):
    def load(depth):
        """The graph, a value and its type are three messages. The types in that make the rest."""
        model = onnx_model([make_node("Neg", ["x"], ["y"])], [onnx_input("x", [])])
        inner = model.graph.value_info.add(name="unused").type
        for _ in range(depth - 3):
            inner = inner.sequence_type if isinstance(inner, onnx.TypeProto) else inner.elem_type
        inner.SetInParent()
        return load_module(save(model, tmp_path))

    assert_limit(limits.MAX_MESSAGE_DEPTH, load, "messages nest more than 100 deep")
