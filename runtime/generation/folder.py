"""The files of a model that generates text, under the names that Hugging Face's tools give them."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ... import support
from ...support.files import read_bytes

_DECODERS = ("model", "decoder_model", "decoder_model_merged")
_SUFFIXES = (".onnx", ".mindir", ".ms", ".mlir")
_POSITIONS = ("max_target_positions", "max_position_embeddings", "n_positions")


class ModelFolder(NamedTuple):
    folder: Path
    decoder: Path
    encoder: Path | None
    config: dict[str, Any]
    """`config.json`, under `generation_config.json`."""

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "ModelFolder":
        """Takes the folder, or the decoder's file in it."""
        given = Path(path)
        folder = given if given.is_dir() else given.parent
        decoder = _find([folder, folder / "onnx"], *_DECODERS) if given.is_dir() else given
        if decoder is None:
            names = ", ".join(f"{name}.onnx" for name in _DECODERS)
            raise support.MsOptError(f"{folder} holds no decoder: it needs one of {names}")
        is_half = decoder.name.startswith("decoder")
        encoder = _find([decoder.parent], "encoder_model") if is_half else None
        files = (folder / name for name in ("config.json", "generation_config.json"))
        entries = (item for file in files for item in read_json(file).items())
        return ModelFolder(folder, decoder, encoder, {k: x for k, x in entries if x is not None})

    @property
    def end_tokens(self) -> tuple[int, ...]:
        given = self.config.get("eos_token_id", [])
        return (given,) if isinstance(given, int) else tuple(given)

    @property
    def start_token(self) -> int | None:
        return self.config.get("decoder_start_token_id")

    @property
    def positions(self) -> int | None:
        """How many the model was trained for. T5 states a number, but has no such limit."""
        if "relative_attention_num_buckets" in self.config:
            return None
        return next((self.config[key] for key in _POSITIONS if key in self.config), None)


def _find(folders: list[Path], *stems: str) -> Path | None:
    paths = (
        folder / f"{stem}{suffix}" for folder in folders for stem in stems for suffix in _SUFFIXES
    )
    return next(filter(Path.is_file, paths), None)


def read_json(path: Path) -> dict[str, Any]:
    """A file that is not there is empty."""
    try:
        return dict(json.loads(read_bytes(path))) if path.exists() else {}
    except (TypeError, ValueError) as error:
        raise support.MsOptError(f"{path} is not a JSON object: {error}") from None
