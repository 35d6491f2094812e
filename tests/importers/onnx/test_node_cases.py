"""ONNX's own node tests on the NumPy back end. `make onnx-tests-c` runs them on C."""

from dataclasses import replace

from tests.support.onnx_node_cases import all_cases, run_all


def test_each_case_is_right_or_refused(tmp_path):
    cases = all_cases()
    outcomes = run_all(cases, tmp_path, backend="numpy", optimize=False)
    assert outcomes["wrong"] == {}
    assert len(outcomes["passed"]) >= 1600
    assert sum(map(len, outcomes.values())) == len(cases)

    # The comparison can fail. Collecting the cases is too slow to give this a test of its own.
    (case,) = (each for each in cases if each.name == "test_relu")
    ((inputs, _),) = case.data_sets
    spoiled = replace(case, data_sets=[(inputs, inputs)])
    assert not run_all([spoiled], tmp_path, backend="numpy", optimize=False)["passed"]
