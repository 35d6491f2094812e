import ast
import builtins
import linecache
import runpy
import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, named_location
from ms_opt.lowering.numpy import write_numpy
from ms_opt.lowering.numpy.library import Library
from ms_opt.runtime import compile_model

PRIMITIVES = [op for op in ms.Ms.operations if issubclass(op, ms.PrimitiveOp)]
FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]


def module_of(arrays, build):
    """A function that returns the result of each op of `build(*arguments)`."""
    block = Block(arg_types=[ms.tensor(x.shape, x.dtype) for x in arrays])
    ops = build(*block.args)
    block.add_ops([*ops, ReturnOp(*(op.result for op in ops))])
    signature = (block.arg_types, [op.result.type for op in ops])
    return ModuleOp([FuncOp("main", signature, Region(block))]), ops


def standalone(module, folder):
    write_numpy(module, folder)
    return runpy.run_path(str(folder / "model.py"))["run"]


def assert_same_bits(got, want):
    assert (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())


@pytest.mark.parametrize("op", PRIMITIVES, ids=lambda op: op.name)
def test_a_copied_function_finds_all_its_names_without_us(op):
    library = Library()
    library.add(op.compute, "ms_op")
    assert all(line.split()[1] in ("numpy", *sys.stdlib_module_names) for line in library.imports)
    scope = {}
    exec("\n".join([*library.imports, *library.definitions]), scope)
    for definition in library.definitions:
        nodes = list(ast.walk(ast.parse(definition)))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        known = {node.arg for node in nodes if isinstance(node, ast.arg)}
        known |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        assert {node.id for node in names} <= known | scope.keys() | vars(builtins).keys()


@pytest.mark.parametrize("dtype", FLOATS)
def test_gives_the_bits_of_evaluate(dtype, tmp_path):
    generator = np.random.default_rng(0)
    arrays = [(4 * generator.standard_normal(s)).astype(dtype) for s in [(3, 70), (70,), (70, 2)]]

    def build(x, row, weight):
        ops = [op(x) for op in PRIMITIVES if issubclass(op, ms.UnaryOp) and dtype in [*op.DTYPES]]
        ops += [
            op(x, row) for op in PRIMITIVES if issubclass(op, ms.BinaryOp) and dtype in [*op.DTYPES]
        ]
        ops += [op(x, [0, 1]) for op in PRIMITIVES if issubclass(op, ms.ReduceOp)]
        ops += [ms.CastOp(x, np.dtype(to)) for to in (*FLOATS, np.int8, np.uint64, bool)]
        return [
            *ops,
            ms.GeluOp(x, approximate=True),
            ms.MatMulOp(x, weight),
            ms.SoftmaxOp(x, 1),
            ms.LayerNormOp(x, None, row, epsilon=1e-5),
            ms.ConcatOp([x, x], 0),
            ms.SliceOp(x, 1, -1, 3, -2),
            ms.TransposeOp(x, [1, 0]),
        ]

    module, ops = module_of(arrays, build)
    for run in (standalone(module, tmp_path), compile_model(module, "numpy", optimize=False)):
        for op, got in zip(ops, run(*arrays), strict=True):
            assert_same_bits(got, op.evaluate(*(arrays[x.index] for x in op.operands))[0])


def test_constants_keep_their_bits(tmp_path):
    arrays = [
        *(np.array([-0.0, 0.1, -np.inf], dtype) for dtype in FLOATS),
        *(np.arange(70).astype(dtype) for dtype in (*FLOATS, np.int8, bool)),
        np.array([0xFFC00001], np.uint32).view(np.float32),
        np.array(2**64 - 1, np.uint64),
        np.full((9, 9), 0.3, np.float32),
        np.zeros((0, 3), np.float32),
        np.array([[True], [False]]),
    ]
    module, _ = module_of([], lambda: [ms.ConstantOp(x) for x in arrays])
    for got, want in zip(standalone(module, tmp_path)(), arrays, strict=True):
        assert_same_bits(got, want)


def linear_module(scale=1):
    weight = scale * np.arange(80, dtype=np.float32).reshape(2, 40)

    def build(x):
        return [constant := ms.ConstantOp(weight), ms.LinearOp(x, constant.result)]

    return module_of([np.ones((1, 2), np.float32)], build)[0]


def test_needs_only_numpy_and_can_be_moved(tmp_path):
    write_numpy(linear_module(), tmp_path / "built")
    (tmp_path / "built").rename(tmp_path / "moved")
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["ms_opt", "xdsl", "ml_dtypes", "safetensors"]))
        sys.path.insert(0, "moved")
        import model
        print(model.run([[1.0, 2.0]])[1][0, 1])
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"83.0\n"


def test_checks_its_inputs_and_its_weights(tmp_path):
    with pytest.raises(ValueError, match=r'"input0": the shape must be \[1, 2\], but is \[2\]'):
        standalone(linear_module(), tmp_path / "a")(np.ones(2))
    write_numpy(linear_module(scale=2), tmp_path / "b")
    (tmp_path / "b/model.py.safetensors").replace(tmp_path / "a/model.py.safetensors")
    with pytest.raises(ValueError, match="do not belong to this model"):
        runpy.run_path(str(tmp_path / "a/model.py"))


def test_names_stay_text(tmp_path):
    name = 'a\'"""\\\nraise SystemExit\r\0层 '
    table = np.arange(70, dtype=np.float32)
    module, ops = module_of(
        [np.array([0])], lambda i: [c := ms.ConstantOp(table), ms.GatherOp(c.result, i)]
    )
    for op in ops:
        op.location = named_location(name)
    ms.set_input_names(ms.entry_function(module), [name])
    run = standalone(module, tmp_path)
    assert run([5])[1].tolist() == [5]
    assert f"# [1] {name!a}\n" in (tmp_path / "model.py").read_text("ascii")
    with pytest.raises(IndexError) as error:
        run([70])
    assert name in str(error.value)


def test_dead_values_are_released(parse):
    chain = "\n".join(f"%v{i + 1} = ms.neg %v{i}" for i in range(20))
    kind = "tensor<100000xf32>"
    module = parse(f"func.func @main(%v0: {kind}) -> {kind} {{ {chain}\n return %v20 : {kind} }}")
    model, x = compile_model(module, "numpy", optimize=False), np.ones(100_000, np.float32)
    tracemalloc.start()
    try:
        model(x)
        assert x.nbytes < tracemalloc.get_traced_memory()[1] < 3 * x.nbytes
    finally:
        tracemalloc.stop()


OPS_SOURCE = """
import numpy as np
from math import pi, sqrt
from ms_opt.dialects import ms

SCALE, TERMS, TABLE = {scale}, {{"a": (1, [2.5])}}, np.float32([1, np.inf])

def twice(x):
    return 2 * x

class ScaledOp(ms.UnaryOp):
    @staticmethod
    def compute(x):
        return twice(x) * SCALE, TERMS, TABLE, sqrt(pi)
"""


def imported(path, text):
    path.write_text(text)
    exec(compile(text, path, "exec"), scope := {"__name__": "ops"})
    return scope["ScaledOp"].compute


def copied(*functions):
    library = Library({"from math import inf"})
    names = [library.add(function) for function in functions]
    exec("\n".join([*library.imports, *library.definitions]), scope := {"np": np})
    return [scope[name] for name in names]


def test_computes_take_their_constants_along_even_if_the_names_clash(tmp_path):
    computes = [imported(tmp_path / f"{n}.py", OPS_SOURCE.format(scale=n)) for n in (3, 5)]
    for compute, copy in zip(computes, copied(*computes), strict=True):
        assert repr(copy(1)) == repr(compute(1))
    assert [compute(1)[0] for compute in computes] == [6, 10]


def test_a_constant_that_has_no_literal_is_refused(tmp_path):
    with pytest.raises(MsOptError, match=r"ScaledOp.compute uses a global object"):
        copied(imported(tmp_path / "ops.py", OPS_SOURCE.format(scale="object()")))


@pytest.mark.parametrize("edited", ["", "def (", "\n" * 4 + OPS_SOURCE.replace("2 * x", "x")])
def test_a_function_is_copied_as_it_was_loaded(edited, tmp_path):
    compute = imported(path := tmp_path / "ops.py", OPS_SOURCE.format(scale=3))
    path.write_text(edited)
    linecache.checkcache()
    assert copied(compute)[0](1)[0] == 6
