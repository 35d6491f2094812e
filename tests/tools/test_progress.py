"""Progress shows on a terminal alone, and leaves nothing behind."""

import io
import threading

import pytest

from ms_opt.support import progress
from ms_opt.tools import model_arguments, run


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.drawn = lambda: is_terminal, threading.Event()

    def flush(self):
        self.drawn.set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_stage_of_a_tool(monkeypatch, tmp_path, is_terminal):
    stream, open_model = Stream(is_terminal), model_arguments.ModelFile

    def slowly(*arguments, **options):
        stream.drawn.wait(30 if is_terminal else 0.3)
        return open_model(*arguments, **options)

    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(model_arguments, "ModelFile", slowly)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.chdir(tmp_path)
    assert run.main(["absent.onnx"]) == 1
    *shown, last = stream.getvalue().split("\r\x1b[K")
    assert any(line.endswith(" s] reading absent.onnx") for line in shown) == is_terminal
    assert last.startswith("ms-run: error: ")
