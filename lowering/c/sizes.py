"""Prints symbolic sizes as the `ms_sizing` of `csrc/runtime/program.h`: a table of formulas."""

from collections.abc import Sequence

from ...dialects import kernel, ms
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import atom_of, name_of, polynomial, terms_of
from .strings import c_string

_FUNCTIONS = {"floordiv": "MS_FLOORDIV", "min": "MS_SMALLER"}


class SizeTable:
    """Each distinct size has one row, after the rows that it is computed from."""

    def __init__(self, call: CallSizes, binders: Sequence[kernel.BindSymbolOp]) -> None:
        self.call = call
        self.flags = flags = list({op.symbol: None for op in binders if op.is_flag})
        self.counts = {op.symbol: op for op in binders if not op.is_flag}
        """The sizes that follow from data, each with a kernel that binds it."""
        self.claims: dict[tuple[int, ms.Dim], None] = {}
        """The slot and the bytes of each temporary of symbolic size."""
        self.guards: list[ms.Guard] = []
        names = (*call.sources, *flags)
        self._rows: dict[ms.Dim, int] = {ms.symbol(name): i for i, name in enumerate(names)}
        self._formulas = ["MS_SYMBOL, 0, 0"] * len(names)

    def row(self, size: ms.Dim) -> int:
        if size not in self._rows:
            formula = self._formula(size)
            self._rows[size] = len(self._formulas)
            self._formulas.append(formula)
        return self._rows[size]

    def _formula(self, size: ms.Dim) -> str:
        if not isinstance(size, ms.Symbolic):
            return f"MS_NUMBER, {size}, 0"
        (monomial, factor), *rest = terms_of(size)
        if (name := name_of(size)) in self.counts:
            most, index = self.counts[name].most, list(self.counts).index(name)
            return f"MS_COUNTED, {index}, {-1 if most == -1 else self.row(most)}"
        if atom := atom_of(size):
            self.call.require_sources([] if atom.function else [atom.text])
            operation, operands = _FUNCTIONS[str(atom.function)], atom.operands
        elif rest:
            operation, operands = "MS_PLUS", (polynomial([(monomial, factor)]), polynomial(rest))
        else:
            parts = (monomial[:-1], factor), (monomial[-1:], 1)
            operation, operands = "MS_TIMES", [polynomial([part]) for part in parts]
        return ", ".join([operation, *(str(self.row(x)) for x in operands)])

    def source(self, layout_count: int, fixed_bytes: int) -> str:
        guards = [
            f"{self.row(x.left)}, {self.row(x.right)}, {int(x.relation == '==')}, "
            f"{c_string(self.call.demand(x))}"
            for x in self.guards
        ]
        claims = [f"{slot}, {self.row(size)}" for slot, size in self.claims]
        formulas = (
            f"  [{i}] = {{{self._formulas[i]}}}, /* {x} */\n" for x, i in self._rows.items()
        )
        counts = {
            "formula": len(self._formulas),
            "given": len(self.call.sources),
            "flag": len(self.flags),
            "counted": len(self.counts),
            "guard": len(guards),
            "claim": len(claims),
            "slot": 1 + max((slot for slot, _ in self.claims), default=-1),
            "layout": layout_count,
        }
        fields = "".join(f"  .{name}_count = {count},\n" for name, count in counts.items())
        return (
            f"static const ms_formula ms_formulas[] = {{\n{''.join(formulas)}  {{0}}}};\n\n"
            f"{_table('ms_guard', guards)}{_table('ms_claim', claims)}"
            "static const ms_sizing ms_sizes = {\n"
            f"  ms_formulas, ms_guards, ms_claims,\n{fields}  .fixed_bytes = {fixed_bytes}}};\n\n"
        )


def _table(kind: str, rows: Sequence[str]) -> str:
    entries = "".join(f"  {{{row}}},\n" for row in rows)
    return f"static const {kind} {kind}s[] = {{\n{entries}  {{0}}}};\n\n"
