"""The pool under forks, crowding and CPU limits, and the check of the weights."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.lowering import c
from ms_opt.support.lock import ProcessLock

CC = [*shlex.split(os.environ.get("CC", "cc")), "-Wall", "-Wextra", "-Werror", "-pthread"]


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def build(folder, *arguments):
    done = run(folder, *CC, *arguments, "-lm")
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity masks and /proc")
def test_forks_crowding_and_the_default_size(tmp_path):
    library, source = Path(c.__file__).parent / "csrc", Path(__file__).with_name("pool_check.c")
    places = '-DMS_CGROUPS="."', '-DMS_OWN_CGROUPS="own"'
    build(tmp_path, "-O2", f"-I{library}", *places, source)
    cpus = len(os.sched_getaffinity(0))

    def check(expected):
        done = run(tmp_path, "./a.out")
        assert (done.returncode, done.stdout) == (0, f"{min(expected, cpus)} 1"), done.stderr

    check(cpus)
    (tmp_path / "own").write_text("0::/outer/inner\n")
    quotas = {"max 100": cpus, "50 100": 1, "100 100": 1, "101 100": 2, "9999 1": cpus}
    for quota, expected in quotas.items():
        (tmp_path / "cpu.max").write_text(f"{quota}\n")
        check(expected)

    (group := tmp_path / "cpu/outer").mkdir(parents=True)
    (group / "cpu.cfs_period_us").write_text("100\n")
    for controllers, quota, expected in [
        ("cpu,cpuacct", 100, 1),
        ("cpuacct,cpu", 101, 2),
        ("cpu", -1, cpus),
        ("cpuset", 100, cpus),
    ]:
        (tmp_path / "own").write_text(f"5:memory:/other\n4:{controllers}:/outer/inner\n0::/\n")
        (group / "cpu.cfs_quota_us").write_text(f"{quota}\n")
        check(expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_lock_that_is_held_at_a_fork():
    with (lock := ProcessLock())():
        if not (child := os.fork()):
            signal.alarm(60)
            with lock():
                os._exit(0)
        assert os.waitpid(child, 0) == (child, 0)


def test_damaged_weights_are_caught(g, tmp_path):
    g.case(ms.AddOp(g.normal(160), g.weight(160)))
    c.write_c(g.module(), tmp_path)
    build(tmp_path, "main.c", "model.c")
    assert run(tmp_path, "./a.out").returncode == 0
    weights = np.fromfile(tmp_path / "model.weights", np.uint8)
    for place in (*range(64, 72), weights.size - 1):
        damaged = weights.copy()
        damaged[place] ^= 1
        damaged.tofile(tmp_path / "damaged")
        assert run(tmp_path, "./a.out", "damaged").stderr == "damaged: the weights are damaged\n"
