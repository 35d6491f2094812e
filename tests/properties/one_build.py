"""A graph that is built once agrees, at each of several sizes, with its static build for them."""

import re
from functools import partial

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from ms_opt.support.errors import CUT_SHORT, GuardError
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import op_counts, run

from .checks import applied, check_text, compare, passes_of

NO_BUILD, OWN_BUILD = "graphs with no build for all sizes", "calls with a build of their own"


def check_one_build(case, optimize, backend, tally):
    model = compile_model(case.module, backend, threads=2, optimize=optimize)
    decided, outputs, refused = True, [], 0
    plain = case.plain or case
    for arrays, given in zip(case.arrays, plain.arrays, strict=True):
        try:
            want = run(static := _specialized(plain, given), *given)
        except MsOptError:
            refused += 1
            # With an empty input, or a loop, the op at fault may never run.
            may_skip = not all(x.size for x in given) or "scf.while" in op_counts(case.module)
            assert may_skip or not _takes(model, arrays), "only a static build refuses"
            continue
        try:
            got = model(*arrays)
        except MsOptError as error:
            if case.plain and isinstance(error, GuardError):
                tally.reached[f"calls that break a guard on a size from data: {_kind(error)}"] += 1
                continue
            if backend == "numpy" or _takes(partial(run, static, backend="c"), given):
                raise
            tally.reached[f"calls that C refuses in a static build too: {_kind(error)}"] += 1
            continue
        decided &= compare(f"{backend} on symbols", "reassociated", static, given, got, want)
        outputs += want
    if backend == "numpy" and optimize:
        check_text(applied(passes_of("ms-infer-sizes"), case.module), generic=not decided)
    if case.key not in tally.checked and outputs:
        _count(model, len(case.arrays) - refused, refused, tally)
    tally.add(case, outputs, decided)


def _specialized(case, arrays):
    specialize(static := case.module.clone(), [array.shape for array in arrays])
    return static


def _takes(model, arrays):
    try:
        return bool(model(*arrays))
    except MsOptError:
        return False


def _count(model, compared, refused, tally):
    tally.reached.update({"calls compared": compared, "calls that no build takes": refused})
    if obstacle := model._builds.obstacle:
        tally.reached.update([NO_BUILD, f"{NO_BUILD}: {_kind(obstacle)}"])
    for reason in () if obstacle else model.exact_builds.values():
        tally.reached.update([OWN_BUILD, f"{OWN_BUILD}: {_kind(reason)}"])


def _kind(reason):
    """A message without its particulars."""
    for pattern, kind in [
        (r"its size must be", "two sizes that broadcast, or one and a number, differ"),
        (r"the model needs .*==", "sizes that were assumed equal differ"),
        (CUT_SHORT, CUT_SHORT),
        (r"the model needs", "a size is beyond a bound, mostly of a slice or a window"),
        (r"operand is empty|zero-size|empty sequence", "a kernel's operand is empty"),
    ]:
        if re.search(pattern, str(reason)):
            return kind
    return re.sub(r"tensor<.*>|\[.*\]|\b\d+|;.*", "…", str(reason))[:110]
