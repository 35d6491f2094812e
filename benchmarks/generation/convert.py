"""Writes a model for each engine: `python -m benchmarks.generation.convert MODEL`."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import torch
import transformers
from ctranslate2.converters import TransformersConverter

from benchmarks.cases import BUILD
from benchmarks.generation.cases import CHECKPOINTS, CTRANSLATE2, GGUF, ONNX, folder_of

OPTIMUM = BUILD / "optimum" / "bin" / "optimum-cli"
"""It needs an older Transformers, and so has an environment of its own."""


def write_gguf(checkpoint: str, path: Path) -> None:
    """A Llama in f32."""
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(checkpoint), model.config
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_freq_base": config.rope_parameters["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": tokenizer.convert_ids_to_tokens(range(config.vocab_size)),
        "token_merges": list(map(" ".join, merges)),
    }.items():
        getattr(writer, f"add_{key}")(value)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.state_dict().items():
        if name == "lm_head.weight" and config.tie_word_embeddings:
            continue
        if ".q_proj." in name or ".k_proj." in name:
            # Its rotary embedding is the interleaved one.
            halves = weight.unflatten(0, (-1, 2, config.head_dim // 2))
            weight = halves.transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, [".weight"]), weight.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(checkpoint: str, folder: Path) -> None:
    """The folder appears whole or not at all."""
    config = transformers.AutoConfig.from_pretrained(checkpoint)
    task = f"{'text2text' if config.is_encoder_decoder else 'text'}-generation-with-past"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".new-", dir=folder.parent) as scratch:
        new = Path(scratch, folder.name)
        export = [OPTIMUM, "export", "onnx", "--model", checkpoint, "--task", task, new / ONNX]
        subprocess.run(export, check=True)
        TransformersConverter(checkpoint).convert(str(new / CTRANSLATE2), quantization="float32")
        if config.model_type == "llama":
            write_gguf(checkpoint, new / GGUF)
        new.rename(folder)


if __name__ == "__main__":
    convert(CHECKPOINTS[sys.argv[1]], folder_of(sys.argv[1]))
