"""The models and prompts. A model's folder holds it in the format of each engine."""

import json
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Literal

from benchmarks.cases import BUILD

CHECKPOINTS = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "t5-small": "google-t5/t5-small"}

ONNX, CTRANSLATE2, GGUF = "onnx", "ctranslate2", "f32.gguf"
"""The names in a model's folder."""

NEW_TOKENS = 64
"""After the first."""

_STORY = (
    "The lighthouse stood on a rock at the mouth of the bay. Every evening its keeper climbed the "
    "stairs, cleaned the lens and wrote the weather in a book. In winter the boat with his "
    "supplies was often late, so he kept hens and grew potatoes behind a low wall. "
)
_SENTENCE = (
    "translate English to German: The night train to Vienna left an hour late, so we missed our "
    "connection in the morning and spent the whole day in the museums near the old station."
)


@dataclass(frozen=True)
class Task:
    model: str
    text: str
    length: int | None = None
    """The text's tokens are repeated or cut to this many."""
    weights: Literal["f32", "int8", "int4"] = "f32"

    @property
    def folder(self) -> Path:
        return folder_of(self.model)

    def prompt(self) -> list[int]:
        from tokenizers import Tokenizer

        ids = Tokenizer.from_file(str(self.folder / ONNX / "tokenizer.json")).encode(self.text).ids
        return list(islice(cycle(ids), self.length or len(ids)))


TASKS = (Task("smollm2", _STORY, 128), Task("smollm2", _STORY, 2000), Task("t5-small", _SENTENCE))
QUANTISED_TASKS = (
    Task("smollm2", _STORY, 128, "int8"),
    Task("smollm2", _STORY, 128, "int4"),
    Task("t5-small", _SENTENCE, weights="int8"),
)


def folder_of(model: str) -> Path:
    return BUILD / "generation" / model


def start_token(folder: Path) -> int | None:
    """Only a model with an encoder has one."""
    return json.loads((folder / ONNX / "config.json").read_text()).get("decoder_start_token_id")
