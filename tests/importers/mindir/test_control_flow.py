"""MindIR's calls, branches and loops, against what MindSpore computed."""

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, op_counts
from tests.support.model_files import Mindir, floats, run, save
from tests.support.paths import MODELS

EXPORTS = MODELS / "control_flow"

backends = pytest.mark.parametrize("backend", ["numpy", "c"])


def recorded_runs(name):
    x, n, *outputs = np.load(EXPORTS / f"{name}.npz").values()
    return [((x[i], n[i]), [y[i] for y in outputs]) for i in range(len(n))]


@backends
@pytest.mark.parametrize("name", ["control_if", "control_while"])
def test_both_recorded_runs(name, backend):
    folder = MODELS / "mindir" / name
    model = compile_model(folder / "model.mindir", backend)
    for suffix in ("", "_1"):
        inputs, expected = (np.load(folder / f"{x}{suffix}.npz") for x in ("inputs", "expected"))
        assert_close(model(*inputs.values()), list(expected.values()), 1e-4)


@backends
@pytest.mark.parametrize(
    ("name", "branches", "loops"),
    [
        ("nested_if", 2, 0),
        ("if_in_while", 1, 1),
        ("two_carried", 0, 1),
        ("nested_while", 0, 2),
        ("with_continue", 3, 1),
        ("early_return", 3, 2),
        ("raising", 0, 0),
    ],
)
def test_exports(name, branches, loops, backend):
    module = import_model(EXPORTS / f"{name}.mindir")
    assert (op_counts(module)["scf.if"], op_counts(module)["scf.while"]) == (branches, loops)
    model = compile_model(module, backend, threads=2)
    for inputs, expected in recorded_runs(name):
        assert_close(model(*inputs), expected)


def test_a_branch_that_raises_fails_the_call():
    with pytest.raises(MsOptError, match=r"ms\.assert \(node .*the condition is false"):
        run(EXPORTS / "raising.mindir", floats(3, 4), 101)


def test_a_branch_reads_what_was_assigned_before_it():
    for inputs, expected in recorded_runs("state_outside"):
        assert_close(run(EXPORTS / "state_outside.mindir", *inputs), expected)


def test_an_assignment_in_a_branch_is_refused():
    with pytest.raises(MsOptError, match=r"AssignAdd \(node .*in or after control flow"):
        import_model(EXPORTS / "state_inside.mindir")


def calling(*nodes):
    """A model that gives f(f(x)). Each node of `f` takes the value before it."""
    m = Mindir()
    f = m.model.functions.add(name="f")
    f.input.add(name="f:0")
    for index, op in enumerate(nodes):
        f.node.add(op_type=op, input=[f"f:{index}"], output=[f"f:{index + 1}"])
    f.output.add(name=f"f:{len(nodes)}")
    m.graph.node.add(op_type="REF::f", input=[m.input(floats(3))], output=["once"])
    m.graph.node.add(op_type="REF::f", input=["once"], output=["twice"])
    return m.returning("twice")


def test_a_function_is_inlined_at_each_call(tmp_path):
    x = floats(3)
    assert_close(run(save(calling("Sin", "Neg"), tmp_path), x), [-np.sin(-np.sin(x))])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [(["REF::f", "Neg"], '"f" calls itself, and recursion'), (["REF::f"], '"f" never ends')],
)
def test_recursion_is_refused(nodes, message, tmp_path):
    with pytest.raises(MsOptError, match=message):
        import_model(save(calling(*nodes), tmp_path))
