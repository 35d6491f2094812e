"""`--stats`: what each pass cost, and what it did."""

from collections import Counter

from xdsl.dialects.builtin import ModuleOp


def count_ops(module: ModuleOp) -> Counter[str]:
    return Counter(op.name for op in module.walk())


def report(name: str, seconds: float, before: Counter[str], after: Counter[str]) -> str:
    """The time and the totals, and then the kinds of op that became fewer or more."""
    lines = [f"{name}: {1000 * seconds:.1f} ms, {before.total()} -> {after.total()} ops"]
    for verb, change in (("removed", before - after), ("added", after - before)):
        if change:
            kinds = ", ".join(f"{count} {kind}" for kind, count in change.most_common())
            lines.append(f"  {verb} {kinds}")
    return "\n".join(lines)
