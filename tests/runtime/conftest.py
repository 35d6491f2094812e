import pytest

from ms_opt.runtime import load_module


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        path = tmp_path / "input.mlir"
        path.write_text(text, encoding="utf-8")
        return load_module(path, **options)

    return parse
