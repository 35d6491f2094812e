"""A sample of `make fuzz-files`, and proof that it sees each kind of failure."""

import os
import sys
import warnings
from collections import Counter

import pytest

from ms_opt.dialects.diagnostics import MsOptError
from tests.mutation import trial
from tests.mutation.long_run import replay, try_mutants
from tests.mutation.mutants import cases_in, mutant
from tests.support.paths import MODELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the worker's limits need Linux")


@pytest.fixture(scope="module")
def cases():
    return cases_in([MODELS], largest=12_000)


@pytest.fixture(scope="module")
def worker():
    with trial.Worker() as worker:
        yield worker


def test_each_mutant_runs_or_is_refused(worker, cases, tmp_path):
    outcomes = [outcome for _, outcome in try_mutants(worker, cases, range(120), tmp_path)]
    assert [each.details or each.summary for each in outcomes if each.verdict == trial.FAILED] == []
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    assert min(verdicts[trial.RAN], verdicts[trial.REFUSED]) > 20


def test_a_seed_gives_one_mutant(cases):
    first, again, other = (mutant(cases, seed)[0].files for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("action", "argument", "summary"),
    [
        (int, "x", "ValueError"),
        (bytearray, 2 * trial.MEMORY_BYTES, "MemoryError"),
        (warnings.warn, "x", "UserWarning"),
        (os._exit, 1, "the worker crashed"),
    ],
)
def test_a_failure_is_seen(worker, action, argument, summary):
    outcome = worker.judge(action, argument)
    assert outcome.verdict == trial.FAILED
    assert outcome.summary.startswith(summary)


def test_a_hang_and_a_message_of_two_lines_are_failures(monkeypatch):
    def hang():
        while True:
            pass

    def refuse(*lines):
        raise MsOptError(*lines)

    monkeypatch.setattr(trial, "CPU_SECONDS", 0.05)
    assert trial.judge(hang).summary.startswith("OutOfTime in ")
    monkeypatch.undo()
    assert trial.judge(refuse, "one").verdict == trial.REFUSED
    assert trial.judge(refuse, "one", "two").verdict == trial.FAILED


def test_a_failure_is_saved_and_can_be_replayed(cases, tmp_path):
    class Failing:
        def judge(self, action, path, uses_inputs):
            return trial.Outcome(trial.FAILED, "planted", repr((path.read_bytes(), uses_inputs)))

    assert list(try_mutants(Failing(), cases, [7], tmp_path)) == list(
        replay(Failing(), [tmp_path / "7"])
    )
