"""Continues a prompt with a language model, and prints the text as it comes."""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from .. import support
from ..runtime.generation.generator import compile_generator
from ..runtime.model import BACKENDS
from ..support.progress import stage
from ..support.weight_formats import WEIGHT_FORMATS
from .cli import exit_status, version_text


def main(argv: Sequence[str] | None = None) -> int:
    usage = "ms-generate FOLDER --prompt TEXT [--chat] [--max-new-tokens N] [options]"
    parser = argparse.ArgumentParser("ms-generate", usage, __doc__, allow_abbrev=False)
    add = parser.add_argument
    add("model", type=Path, metavar="FOLDER", help="an exported model with its tokenizer.json")
    add("--version", action="version", version=version_text())
    add("--prompt", required=True, metavar="TEXT")
    add("--chat", action="store_true", help="make it a user's message, by the chat template")
    add("--max-new-tokens", type=int, default=256, metavar="N", help="default: 256")
    add("--temperature", type=float, default=0, metavar="T", help="default: 0, which is greedy")
    add("--top-k", type=int, metavar="K", help="choose among the K likeliest tokens")
    add("--top-p", type=float, default=1, metavar="P", help="and among those that add up to P")
    add("--seed", type=int, metavar="N")
    add("--backend", choices=BACKENDS, default="c", help="default: c")
    add("--threads", type=int, metavar="N", help="for the C back end")
    add("--weights", choices=WEIGHT_FORMATS, default="f32", help="default: f32")
    args = parser.parse_args(argv)
    return exit_status(parser.prog, lambda: _generate(args))


def _generate(args: argparse.Namespace) -> None:
    try:
        from .text import Text
    except ModuleNotFoundError as error:
        raise support.MsOptError(
            f"text needs the package {error.name}: pip install 'ms-opt[generate]'"
        ) from None

    text = Text(args.model if args.model.is_dir() else args.model.parent)
    prompt = text.chat(args.prompt) if args.chat else text.tokens(args.prompt)
    with stage(f"compiling {args.model}"):
        generator = compile_generator(args.model, args.backend, args.threads, weights=args.weights)
    options = {name: getattr(args, name) for name in ("temperature", "top_k", "top_p", "seed")}
    ticks = [time.perf_counter()]
    try:
        for token in generator.generate(prompt, args.max_new_tokens, **options):
            ticks.append(time.perf_counter())
            print(text.next_piece(token), end="", flush=True)
    finally:
        print(end="\n" if ticks[1:] else "", flush=True)
    print(_report(len(prompt), ticks), file=sys.stderr)


def _report(prompt: int, ticks: Sequence[float]) -> str:
    parts = [f"prompt {prompt} tokens", f"generated {len(ticks) - 1}"]
    if ticks[1:]:
        parts.append(f"the first after {1e3 * (ticks[1] - ticks[0]):.0f} ms")
    if ticks[2:]:
        parts.append(f"then {(len(ticks) - 2) / (ticks[-1] - ticks[1]):.1f} tokens/s")
    return ", ".join(parts)
