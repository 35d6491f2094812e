"""Element types and elementwise ops in C. A new op is one entry of `EXPRESSIONS`."""

import math
from collections.abc import Mapping

import numpy as np

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.types import BOOL, F16, F32, F64, FLOATS, I64, NARROW_FLOATS, element_type


def _wrapping(operator: str) -> dict[str, str]:
    """Unsigned arithmetic wraps around, where signed would be undefined."""
    return {"f": f"{{0}} {operator} {{1}}", "iu": f"(uint64_t){{0}} {operator} (uint64_t){{1}}"}


_UNSIGNED_DIV, _UNSIGNED_MOD = "{1} ? {0} / {1} : 0", "{1} ? {0} % {1} : 0"

EXPRESSIONS: dict[str, str | dict[str, str]] = {
    "add": _wrapping("+"),
    "sub": _wrapping("-"),
    "mul": _wrapping("*"),
    "div": {"f": "{0} / {1}", "i": "ms_div({0}, {1})", "u": _UNSIGNED_DIV},
    "floor_div": {"f": "floor{f}({0} / {1})", "i": "ms_floor_div({0}, {1})", "u": _UNSIGNED_DIV},
    "mod": {"f": "fmod{f}({0}, {1})", "i": "ms_mod({0}, {1})", "u": _UNSIGNED_MOD},
    "floor_mod": {
        "f": "ms_floor_fmod({0}, {1})",
        "i": "ms_floor_mod({0}, {1})",
        "u": _UNSIGNED_MOD,
    },
    "pow": {
        "f": "pow{f}({0}, {1})",
        "i": "ms_signed_pow({0}, {1})",
        "u": "ms_unsigned_pow({0}, {1})",
    },
    "maximum": {"f": "(({0} > {1}) | ({0} != {0})) ? {0} : {1}", "iu": "{0} > {1} ? {0} : {1}"},
    "minimum": {"f": "(({0} < {1}) | ({0} != {0})) ? {0} : {1}", "iu": "{0} < {1} ? {0} : {1}"},
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "shift_left": "ms_shift_left({0}, {1})",
    "shift_right": {"i": "ms_signed_shift({0}, {1})", "u": "ms_unsigned_shift({0}, {1})"},
    "logical_not": "!{0}",
    "select": "{0} ? {1} : {2}",
    "is_nan": "{0} != {0}",
    "abs": {"f": "fabs{f}({0})", "i": "{0} < 0 ? 0 - (uint64_t){0} : (uint64_t){0}", "u": "{0}"},
    "neg": {"f": "-{0}", "iu": "0 - (uint64_t){0}"},
    "sign": {"fi": "{0} == 0 ? 0 : {0} > 0 ? 1 : {0} < 0 ? -1 : {0}", "u": "{0} != 0"},
    "square": {"f": "{0} * {0}", "iu": "(uint64_t){0} * (uint64_t){0}"},
    "ceil": "ceil{f}({0})",
    "floor": "floor{f}({0})",
    "round": "rint{f}({0})",
    "exp": "exp{f}({0})",
    "log": "log{f}({0})",
    "sqrt": "sqrt{f}({0})",
    "rsqrt": "1 / sqrt{f}({0})",
    "reciprocal": "1 / {0}",
    "sin": "sin{f}({0})",
    "cos": "cos{f}({0})",
    "expm1": "expm1{f}({0})",
    "log1p": "log1p{f}({0})",
    "tan": "tan{f}({0})",
    "asin": "asin{f}({0})",
    "acos": "acos{f}({0})",
    "atan": "atan{f}({0})",
    "sinh": "sinh{f}({0})",
    "cosh": "cosh{f}({0})",
    "asinh": "asinh{f}({0})",
    "acosh": "acosh{f}({0})",
    "atanh": "atanh{f}({0})",
    "erf": "erf{f}({0})",
    "tanh": "tanh{f}({0})",
    "sigmoid": "1 / (1 + exp{f}(-{0}))",
    "relu": {"fi": "{0} <= 0 ? 0 : {0}", "u": "{0}"},
    "relu6": {"fi": "{0} < 0 ? 0 : {0} > 6 ? 6 : {0}", "u": "{0} > 6 ? 6 : {0}"},
    "silu": "{0} / (1 + exp{f}(-{0}))",
    "quick_gelu": "{0} / (1 + exp{f}(-1.702 * {0}))",
    "elu": "{0} < 0 ? {alpha} * expm1{f}({0}) : {0}",
    "leaky_relu": "{0} * ({0} < 0 ? {alpha} : 1)",
    "hard_sigmoid": "ms_clip{f}({alpha} * {0} + {beta}, 1)",
    "hard_swish": "{0} * (ms_clip{f}({0} + 3, 6) / 6)",
    "softplus": "({0} > 0 ? {0} : 0) + log1p{f}(exp{f}(-fabs{f}({0})))",
    "gelu": "0.5 * {0} * (1 + erf({0} / sqrt(2)))",
    "gelu_tanh": "0.5 * {0} * (1 + tanh(sqrt(2 / M_PI) * ({0} + 0.044715 * {0} * {0} * {0})))",
}
"""By the op's name, and then by the kind of its operands: float, signed or unsigned integer."""

_VECTORISED = {
    "exp",
    "erf",
    "tanh",
    "sqrt",
    "sin",
    "cos",
    "sigmoid",
    "silu",
    "quick_gelu",
    "gelu",
    "gelu_tanh",
    "hard_swish",
}
"""The ops for which the library has a function of f32 arrays."""


def stored_type(dtype: ms.DType) -> str:
    if dtype in FLOATS:
        return {F32: "float", F64: "double"}.get(dtype, "uint16_t")
    return "uint8_t" if dtype == BOOL else f"{dtype.name}_t"


def computed_type(dtype: ms.DType) -> str:
    return "float" if dtype in NARROW_FLOATS else stored_type(dtype)


def loaded(text: str, dtype: ms.DType) -> str:
    """From the stored type to the computed one."""
    if dtype in NARROW_FLOATS:
        return f"ms_from_{element_type(dtype)}({text})"
    return f"{text} != 0" if dtype == BOOL else text


def stored(text: str, dtype: ms.DType) -> str:
    return f"ms_to_{element_type(dtype)}({text})" if dtype in NARROW_FLOATS else text


def rounded(text: str, dtype: ms.DType) -> str:
    """A computed value, made one that `dtype` can hold."""
    if dtype in NARROW_FLOATS:
        return loaded(stored(text, dtype), dtype)
    return text if dtype in FLOATS else f"({computed_type(dtype)})({text})"


def literal(value: float, dtype: ms.DType) -> str:
    if dtype not in FLOATS:
        number = int(value)
        return "INT64_MIN" if number == -(2**63) else f"{number}{'u' if dtype.kind == 'u' else ''}"
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return repr(float(value)) if dtype == F64 else str(np.float32(value)) + "f"


def _name(op: ms.ElementwiseOp) -> str:
    is_tanh = isinstance(op, ms.GeluOp) and op.approximate
    return "gelu_tanh" if is_tanh else op.name.removeprefix("ms.")


def array_function(op: ms.ElementwiseOp) -> str | None:
    """The library's function that computes `op` on a whole block, if there is one."""
    is_f32 = computed_type(ms.dtype_of(op.result)) == "float"
    return f"functions[MS_{_name(op).upper()}]" if is_f32 and _name(op) in _VECTORISED else None


def expression(op: ms.ElementwiseOp, operands: list[str]) -> str:
    """`op` on variables of the computed type, before rounding."""
    dtype = ms.dtype_of(op.operands[-1])
    if isinstance(op, ms.CastOp):
        return _cast(operands[0], dtype, op.to)
    if isinstance(op, ms.QuantizeOp):
        (x, scale, zero), limits = operands, np.iinfo(dtype)
        return f"ms_quantize({x} / {scale}, {zero}, {limits.min}, {limits.max}, {op.ties_away:d})"
    if isinstance(op, ms.DequantizeOp):
        (q, scale, zero), real = operands, computed_type(ms.dtype_of(op.result))
        exact = "(int64_t)((uint64_t){} - {})" if dtype.itemsize > 2 else "({} - {})"
        return f"({real}){exact.format(q, zero)} * {scale}"
    template = op.C_EXPRESSION or EXPRESSIONS.get(_name(op))
    if isinstance(template, Mapping):
        kind = "f" if dtype in FLOATS else dtype.kind
        template = next((text for kinds, text in template.items() if kind in kinds), None)
    if template is None:
        raise MsOptError(f"{describe(op)} has no C kernel for {dtype}; try --backend numpy")
    wide = F64 if dtype == F64 else F32
    numbers = {
        name: f"({literal(x, wide if isinstance(x, float) else I64)})"
        for name, x in op.attribute_values().items()
        if isinstance(x, int | float)
    }
    return template.format(*operands, f="" if dtype == F64 else "f", **numbers)


def _cast(x: str, source: ms.DType, to: ms.DType) -> str:
    if to == BOOL:
        return f"{x} != 0"
    if source in FLOATS and to not in FLOATS:
        return f"ms_to_{'signed' if to.kind == 'i' else 'unsigned'}({x}, {to.name.upper()}_MAX)"
    return f"ms_round_to_odd({x})" if (source, to) == (F64, F16) else f"({computed_type(to)}){x}"
