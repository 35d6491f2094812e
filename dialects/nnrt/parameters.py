"""An op's parameters: constant tensors to NNRt, and attributes in the IR."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

from xdsl.ir import Operation

from ..ms import Array
from ..ms.core.attributes import FLAG, FLOAT, FLOAT_LIST, INT, INTS, AttributeDef, Kind, choice
from ..ms.core.base import require
from .enums import DataType

T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    """What the tensor that holds a parameter must be like."""

    data_type: DataType
    count: int | None = 1
    """The number of elements. None is a list of any length."""
    rank: int | None = None
    words: Sequence[str] = ()
    """For an enum, the meanings of 0, 1, 2..."""
    appends: bool = False
    """Whether a repeated parameter extends the list, where others replace it."""

    def read(self, name: str, data: Array) -> Any:
        """The value in a tensor of the right type and rank."""
        values: list[Any] = data.ravel().tolist()
        require(
            self.count in (None, len(values)),
            f"{name} must have {self.count} element{'s' * (self.count != 1)}, "
            f"but has {len(values)}",
        )
        if self.words:
            known = ", ".join(f"{number} ({word})" for number, word in enumerate(self.words))
            require(0 <= values[0] < len(self.words), f"{name} must be {known}, not {values[0]}")
            return self.words[values[0]]
        return values[0] if self.count == 1 else tuple(values)


class Parameter(AttributeDef):
    """An attribute that NNRt passes as a tensor. `default` or `if_absent` makes it optional."""

    def __init__(self, kind: Kind[Any], form: Form, default: Any, if_absent: str = "") -> None:
        super().__init__(kind, default, positional=False)
        self.form = form
        self.if_absent = if_absent
        """What leaving it out means, where no one value says that. It then reads as None."""

    def __set_name__(self, owner: type, name: str) -> None:
        """A trailing underscore keeps a name clear of a keyword or a method."""
        super().__set_name__(owner, name.removesuffix("_"))

    def read(self, op: Operation) -> Any:
        if self.if_absent and self.name not in op.properties:
            return None
        value = super().read(op)
        if (count := self.form.count) not in (None, 1):
            require(len(value) == count, f"{self.name} must have {count} elements: {list(value)}")
        return value


def _declare(kind: Kind[T], form: Form, default: T | None, if_absent: str = "") -> T:
    return cast(T, Parameter(kind, form, default, if_absent))


def integer(default: int | None = None, *, rank: int | None = None) -> int:
    return _declare(INT, Form(DataType.INT64, rank=rank), default)


def optional_integer(if_absent: str, *, rank: int | None = None) -> int | None:
    return _declare(INT, Form(DataType.INT64, rank=rank), None, if_absent)


def integers(
    default: tuple[int, ...] | None = (),
    *,
    count: int | None = None,
    rank: int | None = None,
    appends: bool = False,
) -> tuple[int, ...]:
    return _declare(INTS, Form(DataType.INT64, count, rank, appends=appends), default)


def real(default: float, *, rank: int | None = None) -> float:
    return _declare(FLOAT, Form(DataType.FLOAT32, rank=rank), default)


def reals() -> tuple[float, ...]:
    return _declare(FLOAT_LIST, Form(DataType.FLOAT32, None), ())


def flag(default: bool = False) -> bool:
    return _declare(FLAG, Form(DataType.BOOL), default)


def optional_flag(if_absent: str) -> bool | None:
    return _declare(FLAG, Form(DataType.BOOL), None, if_absent)


def one_of(data_type: DataType, *words: str, default: str | None = None) -> Any:
    """An enum, which the IR shows as words. The default is the first."""
    default = default or words[0]
    kind = choice(cast(Any, Literal)[(default, *words)])
    return _declare(kind, Form(data_type, words=words), default)


def fuse() -> Any:
    return one_of(DataType.INT8, "none", "relu", "relu6")
