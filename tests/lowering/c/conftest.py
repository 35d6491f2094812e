import os
import shlex
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import verify_module
from ms_opt.runtime.backends.c.backend import CBackend
from ms_opt.runtime.backends.numpy import NumpyBackend
from tests.support.c_sanitizers import MEMORY, RACES, SanitizedBackend
from tests.support.c_targets import CC, LAYERS, STRICT, EmulatedBackend, target

# Relative and absolute, for results of about 1. Narrow floats may round the other way.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}


class Graph(ms.GraphBuilder):
    """Collects many cases in one function, so that they share one build."""

    def __init__(self):
        self.block = Block()
        super().__init__(Builder(InsertPoint.at_end(self.block)))
        self.arrays, self.cases = [], []
        self.rng = np.random.default_rng(0)

    def input(self, array):
        self.arrays.append(np.array(array, order="C"))
        return self.block.insert_arg(ms.tensor(array.shape, array.dtype), len(self.block.args))

    def normal(self, *shape, dtype=np.float32, scale=1):
        return self.input(np.asarray(self.rng.standard_normal(shape) * scale).astype(dtype))

    def weight(self, *shape, scale=1):
        return self.constant((self.rng.standard_normal(shape) * scale).astype(np.float32))

    def conv(self, image, filters, kernel, groups=1, bias=True, constant=True, **attrs):
        shape = (filters, *kernel, image[-1] // groups)
        make = self.weight if constant else self.normal
        weight = make(*shape, scale=max(np.prod(shape[1:]), 1) ** -0.5)
        operands = self.normal(*image), weight, self.weight(filters) if bias else None
        return ms.Conv2dOp(*operands, format="nhwc", groups=groups, **attrs)

    def case(self, op, exact=False):
        value = self(op) if isinstance(op, ms.TensorOp) else op
        self.cases.append((value, exact))
        return value

    def module(self):
        if not isinstance(self.block.last_op, ReturnOp):
            results = [value for value, _ in self.cases]
            self.block.add_op(ReturnOp(*results))
            types = self.block.arg_types, [value.type for value in results]
            self._module = ModuleOp([FuncOp("main", types, Region(self.block))])
        return self._module.clone()

    def expected(self):
        with np.errstate(all="ignore"):
            return NumpyBackend().load(self.module())(self.arrays)

    def compare(self, found, expected):
        for (value, exact), got, want in zip(self.cases, found, expected, strict=True):
            label = f"{value.owner} on {[str(x.type) for x in value.op.operands]}"
            assert (got.dtype, got.shape) == (want.dtype, want.shape), label
            if tolerance := TOLERANCES.get(got.dtype.name):
                with np.errstate(invalid="ignore"):
                    got, want = got.astype(np.float64), want.astype(np.float64)
            if tolerance and not exact:
                np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=label)
            else:
                np.testing.assert_array_equal(got, want, err_msg=label)

    def check(self, backends):
        expected = self.expected()
        for backend in backends:
            run = backend.load(lowered := self.module())
            verify_module(lowered)
            self.compare(run(self.arrays), expected)


@pytest.fixture
def g():
    return Graph()


@pytest.fixture(scope="module")
def shared_graph():
    return Graph()


def _backends(compiler, threads, layer=None):
    if os.environ.get("MS_OPT_SANITIZE"):
        flags = [flag for flag in compiler[len(CC) :] if flag not in STRICT]
        checks = [*((MEMORY, count) for count in threads), (RACES, max(threads))]
        return [SanitizedBackend(*check, flags) for check in checks]
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        patch.setenv("CC", shlex.join(compiler))
        backends = []
        for count in threads:  # One after the other, so that the library is built once.
            backends.append(CBackend(count))
            assert backends[-1].team.vector_layer == layer or layer is None
    return backends


@pytest.fixture(scope="session")
def native():
    return _backends([*CC, *STRICT], [3])


@pytest.fixture(scope="session")
def backends_for(tmp_path_factory):
    """In this process, with several threads and with one, unless the layer needs an emulator."""

    @cache
    def make(layer, *flags):
        if (chosen := target(layer)).emulator:
            return [EmulatedBackend(layer, tmp_path_factory.mktemp(layer), flags)]
        return _backends([*chosen.compiler, *flags], [3, 1], layer)

    return make


def marked(layers):
    """These two share most of their code with `neon` and `avx2`."""
    slow = ("neon32", "avx512 -DMS_NO_VNNI")
    return [pytest.param(x, marks=[pytest.mark.slow] * (x in slow)) for x in layers]


@pytest.fixture(scope="session", params=marked(LAYERS))
def everywhere(request, backends_for):
    """Repeats a test for each vector layer."""
    return backends_for(request.param)


RULED_OUT = {"avx512 -DMS_NO_AMX": "amx_int8", "avx512 -DMS_NO_VNNI": "avx512_vnni"}
DOTS = [*RULED_OUT, "neon -march=armv8.2-a+dotprod"]


def cpu_has(feature):
    return not (info := Path("/proc/cpuinfo")).exists() or feature in info.read_text().split()


@pytest.fixture(scope="session", params=marked(LAYERS + DOTS))
def every_dot(request, backends_for):
    """The same, and for each other way in which a layer multiplies bytes."""
    if (feature := RULED_OUT.get(request.param)) and not cpu_has(feature):
        pytest.skip("on this CPU that is the layer's usual way")
    return backends_for(*request.param.split())
