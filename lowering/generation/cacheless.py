"""`remove-kv-cache`: any export of a decoder becomes a function from one sequence to its logits."""

import re
from dataclasses import dataclass
from typing import Literal

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.function import declared_axes, forget_outputs, set_input_axes, sole_return
from ...dialects.ms.sizes.dims import name_of
from ...transforms.convert_nnrt_to_ms import ConvertNnrtToMsPass
from ...transforms.infer_sizes import infer_sizes
from ...transforms.rewrite.driver import apply_patterns
from ...transforms.specialize import bind_optional_inputs, specialize
from .masks import fold_masks

Role = Literal["tokens", "past", "flag", "mask", "positions", "zeros", "context"]

_ROLES: dict[str, Role] = {
    r"(decoder_)?input_ids": "tokens",
    r"past.*": "past",
    r"use_cache(_branch)?": "flag",
    r"((decoder|attention|input|padding)_)*mask": "mask",
    r"(decoder_)?position_ids|cache_position": "positions",
    r"token_type_ids": "zeros",
}
"""By the names that exporters give to inputs. A decoder's other inputs are its context."""


@dataclass(frozen=True)
class RemoveKvCachePass(ModulePass):
    """Leaves a decoder with a batch of 1, no past, no padding, and only its logits as a result."""

    name = "remove-kv-cache"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        bind_optional_inputs(op)
        function = ms.entry_function(op)
        roles = _roles(function)
        _keep_logits(function)
        for flag in _having(function, roles, "flag"):
            false = _at_start(function).splat(0, ms.shape_of(flag), ms.dtype_of(flag))
            flag.replace_all_uses_with(false)
        _unname_past(function, roles)
        specialize(op, list(map(_first_shape, function.args, roles)))
        ConvertNnrtToMsPass().apply(ctx, op)
        infer_sizes(function)
        for x in _having(function, roles, "mask", "positions", "zeros"):
            same = ms.Guard(_length(function, roles), "==", (1, *ms.dims_of(x))[-1])
            _at_start(function).results(ms.GuardOp(same))
        infer_sizes(function)
        _fill_inputs(function, roles)
        apply_patterns(op, [])
        fold_masks(op)


def _role_of(name: str) -> Role:
    for pattern, role in _ROLES.items():
        if re.fullmatch(pattern, name):
            return role
    return "context"


def _roles(function: FuncOp) -> list[Role]:
    """Without an `input_ids`, the tokens are the first integers that have no other role."""
    roles: list[Role] = [_role_of(name) for name in ms.input_names(function)]
    for index, x in enumerate(function.args):
        is_ids = ms.dtype_of(x).kind in "iu" and ms.rank_of(x) in (1, 2)
        if "tokens" not in roles and roles[index] == "context" and is_ids:
            roles[index] = "tokens"
    if roles.count("tokens") != 1:
        names = ", ".join(ms.input_names(function)) or "none"
        raise MsOptError(f"a decoder needs one input of token ids, but its inputs are {names}")
    return roles


def _having(function: FuncOp, roles: list[Role], *wanted: Role) -> list[BlockArgument]:
    return [x for x, role in zip(function.args, roles, strict=True) if role in wanted]


def _at_start(function: FuncOp) -> ms.GraphBuilder:
    return ms.GraphBuilder(Builder(InsertPoint.at_start(function.body.block)))


def _keep_logits(function: FuncOp) -> None:
    end, names = sole_return(function), ms.output_names(function)
    if not names:
        raise MsOptError("a decoder must give logits, but this model has no output")
    end.operands = [end.operands[names.index("logits") if "logits" in names else 0]]
    function.update_function_type()
    function.res_attrs = None
    forget_outputs(function)


def _unname_past(function: FuncOp, roles: list[Role]) -> None:
    """The past of a cross-attention is named like the encoder's states, which stay as they are."""
    names, axes = ms.input_names(function), declared_axes(function)
    function.arg_attrs = None
    ms.set_input_names(function, names)
    kept = [() if role == "past" else x for x, role in zip(axes, roles, strict=True)]
    set_input_axes(function, kept)


def _first_shape(x: SSAValue, role: Role) -> ms.Shape:
    """At the first step. The batch is a past's first dynamic axis, and any other input's first."""
    shape = list(ms.shape_of(x))
    if role == "past" and shape.count(ms.DYNAMIC) > 1:
        shape[shape.index(ms.DYNAMIC)] = 1
    elif role != "past" and len(shape) > 1 and shape[0] == ms.DYNAMIC:
        shape[0] = 1
    return tuple(0 if role == "past" and size == ms.DYNAMIC else size for size in shape)


def _length(function: FuncOp, roles: list[Role]) -> ms.Dim:
    *batch, length = ms.dims_of(tokens := function.args[roles.index("tokens")]) or [1]
    if name_of(length) is None or any(size != 1 for size in batch):
        name = ms.input_names(function)[tokens.index]
        raise MsOptError(
            f'generating needs "{name}" to take one sequence of any length, but it is '
            f"{tokens.type}; export the model with a dynamic length"
        )
    return length


def _fill_inputs(function: FuncOp, roles: list[Role]) -> None:
    length, b, names = _length(function, roles), _at_start(function), ms.input_names(function)
    for x, role in zip(function.args, roles, strict=True):
        shape, dtype = ms.dims_of(x), ms.dtype_of(x)
        if role == "positions":
            x.replace_all_uses_with(b.cast(b.reshape(b.iota(length), shape), dtype))
        elif role not in ("tokens", "context"):
            x.replace_all_uses_with(b.splat(role == "mask", shape, dtype))
    for x in _having(function, roles, "past", "flag", "mask", "positions", "zeros")[::-1]:
        del names[x.index]
        function.body.block.erase_arg(x)
    function.update_function_type()
    function.arg_attrs = None
    ms.set_input_names(function, names)
