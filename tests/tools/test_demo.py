import re
import runpy

from tests.support.paths import ROOT


def test_the_demo_fuses_both_layers_and_the_back_ends_agree(capsys):
    demo = runpy.run_path(str(ROOT / "examples/demo.py"))
    assert demo["main"]() == 0
    out = capsys.readouterr().out
    assert re.search(r"^ms.decoder_layer +0 +2$", out, re.MULTILINE)
    assert re.search(r"^C, fused .* ms$", out, re.MULTILINE)
