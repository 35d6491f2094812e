"""What every NNRt op shares. Its expansion into `ms` is both its meaning and its type rule."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, var_operand_def
from xdsl.utils.exceptions import VerifyException

from .. import ms
from ..diagnostics import MsOptError
from ..ms.builders import FIX_SHAPES, UnknownSizeError
from ..ms.constants.evaluation import evaluate
from ..ms.core.attributes import AttributeDef, attribute
from ..ms.core.base import require
from ..ms.core.builder import scratch_builder
from ..ms.core.types import F32, FLOATS, INTEGERS, may_equal
from .enums import OperationType, TensorType
from .parameters import Parameter
from .quantization import QUANTIZATIONS, Quantization, of_bias

Values = Sequence[SSAValue]
Results = SSAValue | Values

MOST_TENSORS = 200
"""How many inputs, and how many outputs, NNRt allows an operation or a model."""

"""The type of the sizes and indices that NNRt gives."""

ANY = 64
"""More dynamic sizes than any tensor has."""


class UnknownSizes(VerifyException):
    """An op cannot be expanded, or its results inferred, until the model's inputs are sized."""


class NnrtOp(ms.InferredOp):
    """One of NNRt's operations. While its sizes are unknown, its declared results are trusted."""

    inputs = var_operand_def()
    input_quant = attribute(QUANTIZATIONS, ())
    output_quant = attribute(QUANTIZATIONS, ())

    TYPE: ClassVar[OperationType]
    OPERANDS: ClassVar[tuple[str, ...]] = ("input",)
    INPUT_COUNTS: ClassVar[range | None] = None
    """How many inputs there may be, if not one for each name in `OPERANDS`."""
    OUTPUT_COUNTS: ClassVar[range] = range(1, 2)
    DYNAMIC_SIZES: ClassVar[int] = 0
    """How many sizes of one operand `expand` can do without."""

    def check(self) -> None:
        """What NNRt checks as the operation is added, beyond counts and parameters."""

    def expand(self, b: ms.GraphBuilder, args: Values) -> Results:
        """Builds the results in `ms`, from operands that are no longer quantised."""
        raise NotImplementedError

    def channel_axis(self, operand: int | None) -> int:
        """Where the scales of an operand, or of a result, lie if they name no axis."""
        return -1

    @classmethod
    @cache
    def declared_attributes(cls) -> dict[str, AttributeDef]:
        fields = super().declared_attributes().values()
        return {f.name: f for f in sorted(fields, key=lambda f: not isinstance(f, Parameter))}

    @classmethod
    def parameters(cls) -> dict[TensorType, Parameter]:
        """The parameters by key. An operation may be given no more than this many."""
        return {
            TensorType[f"{cls.TYPE.name}_{name.upper()}"]: field
            for name, field in cls.declared_attributes().items()
            if isinstance(field, Parameter)
        }

    @classmethod
    def parameter_for(cls, key: TensorType, elements: int) -> Parameter | None:
        """The parameter that a tensor with this key and number of elements sets."""
        return cls.parameters().get(key)

    @classmethod
    def input_counts(cls) -> range:
        return cls.INPUT_COUNTS or range(len(cls.OPERANDS), len(cls.OPERANDS) + 1)

    @classmethod
    def check_counts(cls, inputs: int, outputs: int | None) -> None:
        allowed, names = cls.input_counts(), ", ".join(cls.OPERANDS)
        require(inputs in allowed, f"it takes {_count(allowed, 'input')} ({names}), not {inputs}")
        require(
            outputs is None or outputs in cls.OUTPUT_COUNTS,
            f"it gives {_count(cls.OUTPUT_COUNTS, 'output')}, not {outputs}",
        )

    @property
    def is_quantized(self) -> bool:
        """Whether the first result is."""
        return any(self.output_quant[:1])

    def infer(self) -> Sequence[Attribute]:
        self.check_counts(len(self.inputs), len(self.results) or None)
        self.check()
        try:
            with scratch_builder() as b:
                return [value.type for value in self.convert(b)]
        except UnknownSizes:
            require(bool(self.results), "the result types must be given while sizes are dynamic")
            require(all(map(ms.is_tensor, self.results)), "the results must be ranked tensors")
            return self.result_types

    def rebuilt(self, operands: Values | None = None, **attrs: Any) -> Self:
        """The new results must fit those that were declared."""
        op = self.create(
            operands=self.operands if operands is None else operands,
            result_types=self.result_types,
            properties=dict(self.properties),
            attributes=dict(self.attributes),
        )
        op.location = self.location
        self._encode(op.properties, attrs, op.operands)
        op._infer_results()
        require(
            len(op.results) == len(self.results),
            f"it gives {len(op.results)} outputs, but {len(self.results)} are declared",
        )
        for index, (old, new) in enumerate(zip(self.results, op.results, strict=True)):
            require(
                ms.dtype_of(old) == ms.dtype_of(new)
                and may_equal(ms.shape_of(old), ms.shape_of(new)),
                f"output {index} is declared as {old.type}, but comes out as {new.type}",
            )
        return op

    def convert(self, b: ms.GraphBuilder) -> Values:
        """Builds the results in `ms`: dequantises, computes and requantises."""
        if any(ms.shape_of(x).count(ms.DYNAMIC) > self.DYNAMIC_SIZES for x in self.inputs):
            raise UnknownSizes(f"the sizes of its operands must be known; {FIX_SHAPES}")
        try:
            return self._converted(b)
        except MsOptError as error:
            kind = UnknownSizes if isinstance(error, UnknownSizeError) else VerifyException
            raise kind(str(error)) from None

    def _converted(self, b: ms.GraphBuilder) -> Values:
        results = self.expand(b, self._real_operands(b))
        results = results if isinstance(results, Sequence) else [results]
        quants = _one_each("output_quant", self.output_quant, len(results))
        results = [
            q.quantize(b, y, self.channel_axis(None)) if q else y
            for y, q in zip(results, quants, strict=True)
        ]
        return [_as_declared(b, y, self.results[i : i + 1]) for i, y in enumerate(results)]

    def operand_quantizations(self) -> list[Quantization | None]:
        quants = _one_each("input_quant", self.input_quant, len(self.inputs))
        if self.OPERANDS == WEIGHTED and len(quants) == 3:
            (x, weight, bias), dtype = quants, ms.dtype_of(self.inputs[2])
            if x and weight and not bias and dtype in INTEGERS:
                quants[2] = of_bias(x, weight, dtype)
        return quants

    def _real_operands(self, b: ms.GraphBuilder) -> Values:
        dtype = next((t for t in map(ms.dtype_of, self.inputs) if t in FLOATS), F32)
        pairs = zip(self.inputs, self.operand_quantizations(), strict=True)
        return [
            b.cast(q.dequantize(b, x, self.channel_axis(index)), dtype) if q else x
            for index, (x, q) in enumerate(pairs)
        ]


WEIGHTED = ("input", "weight", "bias")
"""The operands of the ops whose integer bias takes its scale from the other two."""

OPS: dict[OperationType, type[NnrtOp]] = {}

Op = TypeVar("Op", bound=NnrtOp)


def define(op_type: OperationType, *operands: str) -> Callable[[type[Op]], type[Op]]:
    """Makes a class the op `nnrt.<op_type>`, with these operands or else those it inherits."""

    def decorate(cls: type[Op]) -> type[Op]:
        cls.name = f"nnrt.{op_type.name.lower()}"
        defined = OPS[op_type] = irdl_op_definition(cls)
        defined.TYPE, defined.OPERANDS = op_type, operands or cls.OPERANDS
        return defined

    return decorate


def define_subclass(
    op_type: OperationType, base: type[NnrtOp], doc: str, *operands: str, **members: object
) -> None:
    """Defines an op that differs from `base` only by these members, for a table of such ops."""
    name = f"{op_type.name.title().replace('_', '')}Op"
    namespace = {"__doc__": doc, "__module__": base.__module__, **members}
    # xDSL takes a constant only if it is marked as one.
    namespace["__annotations__"] = dict.fromkeys(filter(str.isupper, members), ClassVar)
    define(op_type, *operands)(type(name, (base,), namespace))


def known(value: SSAValue, name: str) -> ms.Array:
    """The elements of an operand that follows from constants and shapes alone."""

    def expanded(x: SSAValue) -> ms.Array | None:
        if not isinstance(op := x.owner, NnrtOp | ms.CompositeOp):
            return None
        with scratch_builder() as b:
            results = op.convert(b) if isinstance(op, NnrtOp) else op.decompose(b)
            return evaluate(results[op.results.index(x)], expanded, arrays)

    arrays: dict[SSAValue, ms.Array] = {}
    try:
        array = evaluate(value, expanded, arrays)
    except MsOptError as error:
        raise VerifyException(f"{name} cannot be computed: {error}") from None
    if array is None:
        raise VerifyException(f"{name} must hold data, or be computed from constants and shapes")
    return array


def known_ints(value: SSAValue, name: str) -> list[int]:
    require(ms.dtype_of(value) in INTEGERS, f"{name} must hold integers, but is {value.type}")
    return known(value, name).ravel().tolist()


def known_int(value: SSAValue, name: str) -> int:
    numbers = known_ints(value, name)
    require(len(numbers) == 1, f"{name} must be one integer, not {numbers}")
    return numbers[0]


def _as_declared(b: ms.GraphBuilder, value: SSAValue, declared: Values) -> SSAValue:
    """Programs for NNRt mostly give a scalar the shape [1]."""
    shapes = [ms.shape_of(each) for each in declared if ms.is_tensor(each)]
    is_vector = (1,) in shapes or (ms.DYNAMIC,) in shapes
    return b.reshape(value, [1]) if is_vector and not ms.rank_of(value) else value


def _one_each(
    name: str, quants: Sequence[Quantization | None], count: int
) -> list[Quantization | None]:
    require(len(quants) in (0, count), f"{name} must have {count} entries, not {len(quants)}")
    return list(quants) or [None] * count


def _count(allowed: range, noun: str) -> str:
    first, last = allowed[0], allowed[-1]
    return f"{first} to {last} {noun}s" if last > first else f"{first} {noun}{'s' * (first != 1)}"
