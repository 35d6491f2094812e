"""`ms-generate`, on a model whose token N is the word wN."""

import json
import re
import shutil

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from ms_opt.tools.generate import main
from tests.support.paths import MODELS

MODEL = MODELS / "generation/tiny-gpt2"
TOKENS = np.load(MODEL / "greedy.npz")["tokens"]


@pytest.fixture
def generate(tmp_path, capsys):
    shutil.copy(MODEL / "model.onnx", tmp_path)
    tokenizer = Tokenizer(models.WordLevel({f"w{n}": n for n in range(96)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def generate(*words):
        status = main([str(tmp_path), "--backend", "numpy", "--max-new-tokens", "6", *words])
        return status, *capsys.readouterr()

    return generate


def test_text_and_speed(generate):
    status, text, report = generate("--prompt", "w5 w17 w40 w8 w63")
    assert (status, text) == (0, " ".join(f"w{n}" for n in TOKENS[:6]) + "\n")
    assert re.fullmatch(r"prompt 5 tokens, generated 6, .* then [\d.]+ tokens/s\n", report)


def test_a_chat_template(generate, tmp_path):
    assert generate("--chat", "--prompt", "w17")[2].endswith("has no chat template\n")
    template = "{{ bos_token }} {{ messages[0].content }}{{ ' w8 w63' if add_generation_prompt }}"
    config = {"chat_template": template, "bos_token": {"content": "w5"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert generate("--chat", "--prompt", "w17 w40")[1].split() == [f"w{n}" for n in TOKENS[:6]]

    (tmp_path / "chat_template.jinja").write_text("{{ raise_exception('no users') }}")
    assert generate("--chat", "--prompt", "w17")[2].endswith("fails: no users\n")


def test_a_damaged_tokenizer(generate, tmp_path):
    (tmp_path / "tokenizer.json").write_text("{")
    status, text, error = generate("--prompt", "w5")
    assert (status, text, error.count("\n")) == (1, "", 1)
    assert "tokenizer.json is no tokenizer" in error
