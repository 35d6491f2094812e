"""Exports cases from Hugging Face checkpoints: `python -m benchmarks.export NAME...`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers

from benchmarks.cases import RECIPES, Recipe, folder_of


class Positional(torch.nn.Module):
    """Takes the inputs in the order of `names`, and gives only the main result."""

    def __init__(self, inner: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.inner(**dict(zip(self.names, tensors, strict=True)))[0]


_HEADS = {
    "image": transformers.AutoModelForImageClassification,
    "language model": transformers.AutoModelForCausalLM,
}


def untrained_classifier(architecture: str, side: int) -> torch.nn.Module:
    """Its batch norms hold the statistics of random images, so that no activation dies out."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, num_labels=1000)
    model = _HEADS["image"].from_config(config)
    torch.optim.swa_utils.update_bn([torch.randn(8, config.num_channels, side, side)], model)
    return model


def load(recipe: Recipe) -> torch.nn.Module:
    if "/" not in recipe.checkpoint:
        return untrained_classifier(recipe.checkpoint, recipe.length)
    auto = _HEADS.get(recipe.kind, transformers.AutoModel)
    model = auto.from_pretrained(recipe.checkpoint, dtype=torch.float32)
    if recipe.source:
        model = model.decoder
    model.config.use_cache = False
    return model


def padding_mask(batch: int, length: int) -> torch.Tensor:
    """The last quarter of the last sequence is padding."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - length // 4 :] = 0
    return mask


def draw_inputs(recipe: Recipe, config: transformers.PretrainedConfig) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    batch, length = recipe.batch, recipe.length
    if recipe.kind == "image":
        return {"pixel_values": torch.randn(batch, config.num_channels, length, length)}
    tokens = torch.randint(config.vocab_size, (batch, length))
    if not recipe.source:
        return {"input_ids": tokens, "attention_mask": padding_mask(batch, length)}
    inputs = {
        "input_ids": tokens,
        "attention_mask": torch.ones_like(tokens),
        "encoder_hidden_states": recipe.spread * torch.randn(batch, recipe.source, config.d_model),
    }
    if recipe.kind == "padded decoder":
        inputs["encoder_attention_mask"] = padding_mask(batch, recipe.source)
    return inputs


def export(recipe: Recipe, folder: Path) -> None:
    """The folder appears whole or not at all."""
    model = load(recipe)
    inputs = draw_inputs(recipe, model.config)
    lengths = tuple({1: "source" if name.startswith("encoder") else "length"} for name in inputs)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch, torch.no_grad():
        (new := Path(scratch, folder.name)).mkdir()
        np.savez(new / "inputs.npz", **{name: tensor.numpy() for name, tensor in inputs.items()})
        torch.onnx.export(
            Positional(model, list(inputs)).eval(),
            tuple(inputs.values()),
            new / "model.onnx",
            input_names=list(inputs),
            output_names=["output0"],
            dynamic_shapes=(lengths,) if recipe.dynamic else None,
            opset_version=18,
            external_data=True,
            verbose=False,
        )
        new.rename(folder)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name in sys.argv[1:]:
        if not folder_of(name).exists():
            print(f"exporting {name}", file=sys.stderr)
            export(RECIPES[name], folder_of(name))
