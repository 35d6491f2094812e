"""Runs ONNX's own node tests. As a script, it counts the outcomes on a back end."""

import argparse
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops.op_dft import DFT_20
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model

# The operands that are shapes, axes and the like, by their names in ONNX's schemas.
ATTRS = {"shape", "axes", "axis", "starts", "ends", "steps", "split", "repeats", "pads", "K"}
ATTRS |= {"k", "depth", "scales", "sizes", "start", "limit", "delta", "training_mode"}
ATTRS |= {"size", "dft_length", "frame_step", "frame_length", "position"}
OUTCOMES = ("passed", "as the evaluator", "as ONNX Runtime", "refused", "wrong")
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
"""Its record counts the cells that `ceil_mode` adds. ONNX Runtime does not, and nor do we."""


def all_cases():
    """But for those that record the random numbers of one generator."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return [case for case in collect_testcases(None) if "bernoulli" not in case.name]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def flattened(graph):
    """The nodes, each after those of its branches and a link from their results to its own."""
    for node in graph.node:
        for branch in (each.g for each in node.attribute if node.op_type == "If"):
            yield from flattened(branch)
            for inner, outer in zip(branch.output, node.output, strict=True):
                yield onnx.helper.make_node("Identity", [inner.name], [outer])
        yield node


def attribute_sources(graph):
    """The values whose elements some attribute is computed from."""
    sources = set()
    for node in reversed(list(flattened(graph))):
        if node.op_type == "ConstantOfShape" or (
            node.op_type not in ("Shape", "Size") and sources.intersection(node.output)
        ):
            sources.update(node.input[:1] if node.op_type == "CastLike" else node.input)
        elif onnx.defs.has(node.op_type) and node.op_type != "Attention":
            formals = onnx.defs.get_schema(node.op_type).inputs
            pairs = zip(node.input, formals, strict=False)
            sources.update(name for name, formal in pairs if formal.name in ATTRS)
    return sources


class Case:
    """One of ONNX's cases, imported with its attributes as constants."""

    def __init__(self, source, folder):
        ((inputs, outputs),) = source.data_sets
        self.source, self.expected = source, list(map(as_array, outputs))
        model = onnx.ModelProto()
        model.CopyFrom(source.model)
        attrs, self.arrays, shapes = attribute_sources(model.graph), [], {}
        for info, array in zip(model.graph.input, map(as_array, inputs), strict=True):
            if not info.type.HasField("tensor_type"):
                continue
            if info.name in attrs:
                model.graph.initializer.append(
                    numpy_helper.from_array(np.asarray(array), info.name)
                )
            else:
                self.arrays.append(array)
                shapes[info.name] = np.shape(array)
        onnx.save(model, path := folder / f"{source.name}.onnx")
        self.module = import_model(path, input_shapes=shapes)

    def judge(self, results):
        """The outcome, and the difference from the record.

        Some records are out of their own graph's reach: an expanded function has the record of the
        op that it spells, which rounds less often, and a record in f16 has the errors of the
        roundings within NumPy's softmax. If the reference evaluator, rounding once for each op,
        misses the record too, then the results must match the evaluator's. That is not a pass.
        """
        if not (difference := self.difference(results, self.expected)):
            return "passed", ""
        model, ((inputs, _),) = self.source.model, self.source.data_sets
        feeds = {info.name: as_array(x) for info, x in zip(model.graph.input, inputs, strict=True)}
        if self.source.name == DISPUTED:
            theirs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
            return "wrong" if self.difference(results, theirs) else "as ONNX Runtime", difference
        faithful = ReferenceEvaluator(model, new_ops=[Softmax, DFT]).run(None, feeds)
        if self.difference(faithful, self.expected) and not self.difference(results, faithful):
            return "as the evaluator", difference
        return "wrong", difference

    def difference(self, results, expected):
        """ONNX's own comparison, at the case's own tolerance."""
        results, expected = (list(map(np.asarray, each)) for each in (results, expected))
        try:
            assert [x.dtype for x in results] == [x.dtype for x in expected], "the types differ"
            Runner.assert_similar_outputs(expected, results, self.source.rtol, self.source.atol)
        except AssertionError as error:
            return repr(error)
        return ""


class Softmax(OpRun):
    """For the reference evaluator: a softmax that rounds only its result."""

    def _run(self, x, axis=-1):
        weights = np.exp(x.astype(np.float64) - x.astype(np.float64).max(axis, keepdims=True))
        return ((weights / weights.sum(axis, keepdims=True)).astype(x.dtype),)


class DFT(DFT_20):
    """The same for a Fourier transform."""

    def _run(self, x, *operands, **attributes):
        return (super()._run(x.astype(np.float64), *operands, **attributes)[0].astype(x.dtype),)


def merged(cases):
    """One function that runs all these cases side by side, so that they share a build."""
    block, results = Block(), []
    for case in cases:
        body, files = ms.entry_function(case.module).body.block, ms.weights_files(case.module)
        values = {each: block.insert_arg(each.type, len(block.args)) for each in body.args}
        for op in list(body.ops)[:-1]:
            if isinstance(op, ms.ConstantOp):
                block.add_op(constant := ms.ConstantOp(op.data.array(files)))
                values[op.result] = constant.result
            else:
                block.add_op(op.clone(values))
        results += [values[each] for each in body.last_op.operands]
    block.add_op(end := ReturnOp(*results))
    return ModuleOp([FuncOp("main", (block.arg_types, end.operand_types), Region(block))])


def run_together(cases, outcomes, **options):
    module = merged(cases) if len(cases) > 1 else cases[0].module
    try:
        results = compile_model(module, **options)(*(x for case in cases for x in case.arrays))
    except MsOptError as error:
        if len(cases) == 1:
            outcomes["refused"][cases[0].source.name] = str(error)
        else:
            run_together(cases[::2], outcomes, **options)
            run_together(cases[1::2], outcomes, **options)
        return
    for case in cases:
        count = len(ms.entry_function(case.module).function_type.outputs)
        own, results = results[:count], results[count:]
        outcome, difference = case.judge(own)
        outcomes[outcome][case.source.name] = difference


def run_all(sources, folder, batch=1, **options):
    """The cases by their outcome. Any exception but a refusal gets through."""
    outcomes, waiting = defaultdict(dict), []
    for source in sources:
        try:
            waiting.append(Case(source, folder))
        except MsOptError as error:
            outcomes["refused"][source.name] = str(error)
        if len(waiting) == batch or (waiting and source is sources[-1]):
            run_together(waiting, outcomes, **options)
            waiting = []
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("c", "numpy"), default="c")
    parser.add_argument("-O", dest="optimize", action="store_true")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        batch = 64 if options["backend"] == "c" else 1
        outcomes = run_all(all_cases(), Path(folder), batch, **options)
    for name, message in outcomes["wrong"].items():
        print(name, message)
    print(", ".join(f"{len(outcomes[kind])} {kind}" for kind in OUTCOMES))
    return bool(outcomes["wrong"]) or not outcomes["passed"]


if __name__ == "__main__":
    sys.exit(main())
