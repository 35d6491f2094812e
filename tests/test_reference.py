"""The reference pages follow the dialects' definitions."""

import runpy

from ms_opt.dialects import ms, nnrt
from tests.support.paths import ROOT

REFERENCE = runpy.run_path(ROOT / "docs" / "reference.py")


def test_the_pages_are_current():
    stale = [p.name for p, text in REFERENCE["pages"]().items() if p.read_text("utf-8") != text]
    assert not stale, "run `make docs`"


def test_every_op_has_an_entry_that_says_what_it_does():
    text = "".join(REFERENCE["pages"]().values())
    for op in (*ms.Ms.operations, *nnrt.Nnrt.operations):
        assert f"# `{op.name}`" in text
        assert REFERENCE["prose"](op), f"{op.name} has no docstring"
