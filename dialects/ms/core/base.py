"""What every op on tensors shares: construction, verification, meaning and syntax."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import I32, DenseArrayBase, i32
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef, traits_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasFolder, Pure
from xdsl.utils.exceptions import VerifyException

from ....support.sources import capture
from ..sizes.dims import Dim, Dims
from ..sizes.syntax import DimsAttr
from . import syntax
from .attributes import AXES, AXIS, AttributeDef
from .types import (
    F32,
    NARROW_FLOATS,
    Array,
    DType,
    dims_of,
    dtype_of,
    element_type,
    may_equal,
    rank_of,
    show,
)

T = TypeVar("T")

Operands = SSAValue | Sequence[SSAValue] | None
"""What fills one operand field: a value, a list for a variadic one, None for an absent one."""

SEGMENT_SIZES = "operandSegmentSizes"


class InferredOp(IRDLOperation):
    """An op whose result types follow from its operands and attributes.

    A subclass declares those and writes `infer`, which serves as its verifier too. (xDSL puts a
    subclass's operands before inherited ones, so declare all of them in one class.) The syntax is

        %y = ms.name %operand, optional = %operand <attribute = value> : type
    """

    outputs = var_result_def()

    POSITIONAL_OPERANDS: ClassVar[int | None] = None
    """How many operand fields print without a name. By default, those before an optional one."""

    ADDED_OPERANDS: ClassVar[int] = 0
    """How many of the last operand fields the first version of the format did not have."""

    def __init__(self, *operands: Operands, **attrs: Any) -> None:
        """Takes one argument for each operand field, in order."""
        flat, properties = self._flatten(operands)
        self._encode(properties, attrs, flat)
        Operation.__init__(self, operands=flat, properties=properties)
        self._infer_results()

    def infer(self) -> Attribute | Sequence[Attribute]:
        """The result types. Raises `VerifyException` if operands and attributes do not fit."""
        raise NotImplementedError

    @property
    def result(self) -> OpResult:
        """The first result, which for most ops is the only one."""
        return self.results[0]

    @classmethod
    @cache
    def declared_attributes(cls) -> dict[str, AttributeDef]:
        fields = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        return {name: field for name, field in fields if isinstance(field, AttributeDef)}

    @classmethod
    def has_optionals(cls) -> bool:
        """Whether an operand may be left out."""
        return any(isinstance(f, OptionalDef) for _, f in cls.get_irdl_definition().operands)

    def attribute_values(self) -> dict[str, Any]:
        """Every attribute by name, defaults included."""
        return {name: field.read(self) for name, field in self.declared_attributes().items()}

    def symbolic_attributes(self) -> dict[str, Dims]:
        """The sizes in each attribute that has a symbolic one."""
        return {name: x.data for name, x in self.properties.items() if isinstance(x, DimsAttr)}

    settings, declared_settings = attribute_values, declared_attributes

    def group(self, items: Iterable[T]) -> list[T | list[T] | None]:
        """Arranges one item for each operand as one argument for each operand field."""
        return syntax.group_by_field(self, items)

    @classmethod
    def operands_by_name(cls, fields: dict[str, Any], *leading: SSAValue) -> list[Operands]:
        """Takes the operands that follow `leading` out of `fields`, leaving the attributes."""
        rest = cls.get_irdl_definition().operands[len(leading) :]
        return [*leading, *(fields.pop(name, None) for name, _ in rest)]

    def rebuilt(self, operands: Sequence[SSAValue] | None = None, **attrs: Any) -> Self:
        """A copy with other operands or attributes, and the result types that follow from them."""
        operands = self.operands if operands is None else operands
        properties = dict(self.properties)
        self._encode(properties, attrs, operands)
        op = self.inferred(operands, properties)
        op.attributes, op.location = dict(self.attributes), self.location
        return op

    @classmethod
    def inferred(cls, operands: Sequence[SSAValue], properties: Mapping[str, Attribute]) -> Self:
        """Like `create`, but works out the result types."""
        op = cls.create(operands=operands, properties=properties)
        op._infer_results()
        return op

    @classmethod
    def create(cls, *, properties: Mapping[str, Attribute] = {}, **parts: Any) -> Self:
        """Generic text from before an op gained optional operands has no sizes for them."""
        sizes = properties.get(SEGMENT_SIZES)
        if cls.ADDED_OPERANDS and isinstance(sizes, DenseArrayBase):
            listed = list(cast(DenseArrayBase[I32], sizes).get_values())
            if len(listed) + cls.ADDED_OPERANDS == len(cls.get_irdl_definition().operands):
                padded = DenseArrayBase.from_list(i32, listed + [0] * cls.ADDED_OPERANDS)
                properties = {**properties, SEGMENT_SIZES: padded}
        return super().create(properties=properties, **parts)

    def verify(self, verify_nested_ops: bool = True) -> None:
        try:
            super().verify(verify_nested_ops)
        except VerifyException:
            self.attribute_values()  # It names the attribute at fault, which xDSL does not.
            raise

    def verify_(self) -> None:
        expected, found = self._result_types(), self.result_types
        if expected != found:
            raise VerifyException(
                f"the result must be {', '.join(map(str, expected))}, "
                f"but is {', '.join(map(str, found)) or 'missing'}"
            )

    def print(self, printer: Printer) -> None:
        syntax.print_operands(printer, self, self.POSITIONAL_OPERANDS)
        syntax.print_attributes(printer, self.declared_attributes(), self.properties)
        printer.print_op_attributes(self.attributes)
        syntax.print_types(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        try:
            operands, properties = cls._flatten(syntax.parse_operands(parser, cls))
            attrs = syntax.parse_attributes(parser, cls.declared_attributes())
            cls._encode(properties, attrs, operands)
            attributes = parser.parse_optional_attr_dict()
            if (types := syntax.parse_types(parser, operands)) is None:
                op = cls.inferred(operands, properties)
            else:
                op = cls.create(operands=operands, properties=properties, result_types=types)
        except VerifyException as error:
            parser.raise_error(f"{cls.name}: {error}", start)
        op.attributes = attributes
        return op

    @classmethod
    def _flatten(cls, fields: Sequence[Operands]) -> tuple[list[SSAValue], dict[str, Attribute]]:
        groups: list[Sequence[SSAValue]] = [
            () if field is None else field if isinstance(field, Sequence) else (field,)
            for field in fields
        ]
        properties: dict[str, Attribute] = {}
        if SEGMENT_SIZES in cls.get_irdl_definition().properties:
            properties[SEGMENT_SIZES] = DenseArrayBase.from_list(i32, list(map(len, groups)))
        return [value for group in groups for value in group], properties

    @classmethod
    def _encode(
        cls,
        properties: dict[str, Attribute],
        attrs: Mapping[str, Any],
        operands: Sequence[SSAValue],
    ) -> None:
        def from_start(axis: int) -> int:
            rank = rank_of(operands[0]) if operands else 0
            return axis + rank if -rank <= axis < 0 else axis

        for name, value in attrs.items():
            field = cls.declared_attributes()[name]
            if field.kind is AXIS:
                value = from_start(value)
            elif field.kind is AXES:
                value = tuple(map(from_start, value))
            field.write(properties, value)

    def _result_types(self) -> tuple[Attribute, ...]:
        for field in self.declared_attributes().values():
            value = field.read(self)
            if field.kind is AXIS or field.kind is AXES:
                self._check_axes(field.name, (value,) if field.kind is AXIS else value)
        types = self.infer()
        return (types,) if isinstance(types, Attribute) else tuple(types)

    def _check_axes(self, name: str, axes: Sequence[int]) -> None:
        require(bool(self.operands), "there must be at least one operand")
        rank = rank_of(self.operands[0])
        for axis in axes:
            require(0 <= axis < rank, f"{name}: a tensor of rank {rank} has no axis {axis}")
        require(len(set(axes)) == len(axes), f"{name} {list(axes)} repeats an axis")

    def _infer_results(self) -> None:
        try:
            types = self._result_types()
        except VerifyException:
            self.drop_all_references()
            raise
        self.results = type(self.results)(OpResult(t, self, i) for i, t in enumerate(types))


class _Folds(HasFolder):
    @classmethod
    def fold(cls, op: Operation) -> Sequence[SSAValue | Attribute] | None:
        from ..canonicalization import folded  # It knows every op.

        return folded(op)


class TensorOp(InferredOp):
    """A pure function of tensors."""

    traits = traits_def(Pure(), _Folds())


class PrimitiveOp(TensorOp):
    """An op whose meaning is one NumPy function: its static method `compute`.

    That takes an argument for each operand field and a keyword for each attribute. The NumPy back
    end copies its source, with the plain functions and the constants that it uses.
    """

    MOVES_DATA: ClassVar[bool] = False
    """Whether results are only copies of elements, so that narrow floats need no widening."""
    IS_COSTLY: ClassVar[bool] = False
    """Whether a deferred constant should remember its small result, which several may need."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        compute = vars(cls).get("compute")
        if inspect.isfunction(function := getattr(compute, "__func__", compute)):
            capture(function)

    def evaluate(self, *arrays: Array) -> tuple[Array, ...]:
        """The results, for one array per operand."""
        if not self.MOVES_DATA:
            arrays = tuple(x.astype(F32) if x.dtype in NARROW_FLOATS else x for x in arrays)
        compute = getattr(self, "compute")  # noqa: B009 - its signature is each op's own.
        with np.errstate(all="ignore"):
            results = compute(*self.group(arrays), **self.attribute_values())
            results = (results,) if len(self.results) == 1 else results
            return tuple(
                np.asarray(array, dtype_of(result))
                for array, result in zip(results, self.results, strict=True)
            )


def row_major(x: Array) -> Array:
    """For sums: NumPy orders their terms by the strides, which must not decide a result."""
    return np.asarray(x, order="C")


capture(row_major)


def require(condition: bool, message: str) -> None:
    """A verifier's check."""
    if not condition:
        raise VerifyException(message)


def require_shape(name: str, value: SSAValue | None, shape: Sequence[Dim]) -> None:
    """Checks the shape of an operand, if it is there."""
    if value is not None and not may_equal(found := dims_of(value), shape):
        raise VerifyException(f"{name} must have shape {show(shape)}, but has {show(found)}")


def common_dtype(allowed: frozenset[DType], *values: SSAValue | None) -> DType:
    """The element type that the values share, which must be an allowed one."""
    first, *others = (dtype_of(value) for value in values if value is not None)
    for other in others:
        if other != first:
            raise VerifyException(
                "operands must have one element type, "
                f"but have {element_type(first)} and {element_type(other)}"
            )
    if first not in allowed:
        names = ", ".join(sorted(str(element_type(dtype)) for dtype in allowed))
        raise VerifyException(f"the element type must be one of {names}, not {element_type(first)}")
    return first
