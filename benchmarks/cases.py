"""The models that are measured. A case is a folder with model.onnx and inputs.npz."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

BUILD = Path(__file__).parents[1] / "build" / "bench"


@dataclass(frozen=True)
class Recipe:
    """How to export a model."""

    checkpoint: str
    """A name on Hugging Face, or else an architecture, which gets random weights."""
    kind: Literal["text", "language model", "decoder", "padded decoder", "image"]
    """A language model gives logits. A decoder attends to an encoder's states; a padded one takes
    a mask for those too."""
    batch: int
    length: int
    """Tokens, or the side of an image."""
    source: int = 0
    """The number of encoder states."""
    spread: float = 1
    """Their standard deviation."""
    dynamic: bool = False
    """Whether the two lengths stay open."""


_T5 = "google-t5/t5-small"
_FLAN = "google/flan-t5-small"
_WHISPER = "openai/whisper-tiny"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_GPT2 = "distilbert/distilgpt2"

STEP = "t5-small-decoder-step"
"""The case that is bound by the bytes of its weights, and so is also run with them in bf16."""

MAIN = {
    "t5-small-decoder": Recipe(_T5, "padded decoder", 1, 64, 128),
    STEP: Recipe(_T5, "padded decoder", 1, 1, 16),
    "whisper-tiny-decoder": Recipe(_WHISPER, "decoder", 1, 32, 1500),
    "minilm": Recipe(_MINILM, "text", 1, 128),
    "distilgpt2": Recipe(_GPT2, "text", 1, 64),
    "resnet-50": Recipe("microsoft/resnet-50", "image", 1, 224),
}

UNTUNED = {
    "t5-small-decoder-3x37-301": Recipe(_T5, "padded decoder", 3, 37, 301),
    "whisper-tiny-decoder-1x301-37": Recipe(_WHISPER, "decoder", 1, 301, 37),
    "minilm-3x301": Recipe(_MINILM, "text", 3, 301),
    "distilgpt2-3x37": Recipe(_GPT2, "text", 3, 37),
    "distilbert-1x37": Recipe("distilbert/distilbert-base-uncased", "text", 1, 37),
    # With a spread of 1, a rounding error in the states moves this one's output by over 1e-3.
    "flan-t5-small-decoder-1x301-37": Recipe(_FLAN, "padded decoder", 1, 301, 37, spread=0.2),
    "resnet-18-3x224": Recipe("microsoft/resnet-18", "image", 3, 224),
    "vit-base-1x224": Recipe("google/vit-base-patch16-224", "image", 1, 224),
    "mobilenet-v2-1x224": Recipe("mobilenet_v2", "image", 1, 224),
}

DYNAMIC = "t5-small-decoder-dynamic"
DEEP = "smollm2"
"""The case with the most nodes, whose cold compilation is timed."""

RECIPES = {
    **MAIN,
    **UNTUNED,
    DYNAMIC: Recipe(_T5, "padded decoder", 1, 64, 128, dynamic=True),
    DEEP: Recipe("HuggingFaceTB/SmolLM2-135M-Instruct", "language model", 1, 32),
}


def folder_of(name: str) -> Path:
    return BUILD / "cases" / name


def is_transformer(name: str) -> bool:
    return name in RECIPES and RECIPES[name].kind != "image"


def read_inputs(case: Path, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays as they are stored, or else under `names`, matched by name or by position."""
    with np.load(case / "inputs.npz") as arrays:
        if names is None:
            return dict(arrays)
        return {
            name: arrays[name if name in arrays else f"input{i}"] for i, name in enumerate(names)
        }


def input_shapes(case: Path) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in read_inputs(case).items()}
