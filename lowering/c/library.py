"""The kernel library's C files, joined into texts that include none of them.

A file that includes `vec.h` is compiled for a vector layer. The others are shared by all layers.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent / "csrc"
_INCLUDE = re.compile(r'^#include "(?:.*/)?(.+)"\n', re.MULTILINE)
_CHOICE_OF_LAYER = re.compile(r"^#if defined\(MS_BASELINE_.*?^#endif\n", re.MULTILINE | re.DOTALL)
_TOKEN = re.compile(r'/\*.*?\*/|"[^"\n]*"|\w+', re.DOTALL)
_KERNEL_TABLE = re.compile(r"^ *\.kernels = \{.*?\}", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r" *\[(\w+)\] = \w+,\n")

_DISPATCHED = ("avx2", "avx512")
"""The layers that a standalone model may hold beside the one of the compiler's target."""

_INTEGER_FILES = ("quantized.c", "dot.c", "dot_rows.c")
_IMAGE_FILES = ("winograd.c", "depthwise.c", "pooling.c", "inverted_residual.c")
_EXTRA_FILES = (*_INTEGER_FILES, *_IMAGE_FILES)
_EXTRA_OPCODE = re.compile(
    r"\bMS_(QUANTIZED_\w+|(WINOGRAD|DEPTHWISE)_CONV2D|INVERTED_RESIDUAL|(MAX|AVG)_POOL2D)\b"
)
"""The kernels of images and of integers. A transformer in floats need not wait for them."""


@cache
def _files() -> dict[str, str]:
    """All are read at once, so that an upgrade cannot part a program from its kernels."""
    paths = sorted(_FOLDER.glob("*/*.[ch]"), key=lambda path: path.name)
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def _joined(names: Iterable[str], *, without: Iterable[str] = (), layer: str | None = None) -> str:
    """Each file stands where it is first included. With a `layer`, `vec.h` takes that one."""
    seen = set(without)

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = _files()[name]
        if layer is not None and name == "vec.h":
            text = _CHOICE_OF_LAYER.sub(f'#include "vec_{layer}.h"\n', text)
        return _INCLUDE.sub(lambda match: expand(match[1]), text)

    return "\n".join(filter(None, map(expand, names)))


def _is_vectorised(name: str) -> bool:
    return name.startswith("vec") or any(map(_is_vectorised, _INCLUDE.findall(_files()[name])))


def _names(suffix: str, *, vectorised: bool) -> list[str]:
    return [x for x in _files() if x.endswith(suffix) and _is_vectorised(x) == vectorised]


def program_header() -> str:
    """What a program needs if it is built apart from the library."""
    return _joined(["program.h", "scalar.h"])


def cpu_probe() -> str:
    """Only what asks the CPU for its instruction sets."""
    return _joined(["cpu.c"])


def whole_library() -> str:
    """For the compiler's target."""
    return _joined([*_names(".c", vectorised=False), *_names(".c", vectorised=True)])


def core_pieces(count: int) -> list[str]:
    """The same without the extra kernels, as at most `count` texts to compile side by side.

    Each piece that is vectorised pays for reading the intrinsics, so more are not always faster.
    """
    shared, slowest = _names(".c", vectorised=False), ["tile.c"]
    rest = [x for x in _names(".c", vectorised=True) if x not in (*slowest, *_EXTRA_FILES)]
    if count == 1:
        groups = [[*shared, *slowest, *rest]]
    else:
        groups = [[*shared, *slowest]] if count == 2 else [shared, slowest]
        groups += _dealt(rest, count - len(groups))
    return [_pruned(_joined(x), lambda opcode: not needs_extra_kernels(opcode)) for x in groups]


def extra_pieces(count: int) -> list[str]:
    """What is linked to the core to give `ms_whole_layer`, whose table has every kernel."""
    groups = _dealt([*_EXTRA_FILES, "layer.c"], count)
    return ["#define ms_this_layer ms_whole_layer\n" + _joined(names) for names in groups]


def needs_extra_kernels(program: str) -> bool:
    return _EXTRA_OPCODE.search(program) is not None


def _dealt(names: list[str], count: int) -> list[list[str]]:
    return [names[i::count] for i in range(min(count, len(names)))]


def _pruned(text: str, keeps: Callable[[str], bool]) -> str:
    """Leaves only some opcodes in the tables of kernels."""

    def prune(table: re.Match[str]) -> str:
        return _ENTRY.sub(lambda entry: entry[0] if keeps(entry[1]) else "", table[0])

    return _KERNEL_TABLE.sub(prune, text)


@cache
def standalone_library() -> str:
    """The whole library, with a copy of the vector kernels for each layer of `_DISPATCHED`."""
    headers, kernels = _names(".h", vectorised=False), _names(".c", vectorised=True)
    parts = [_joined(["base.h", *headers, *_names(".c", vectorised=False), *kernels])]
    for layer in _DISPATCHED:
        copy = _renamed(_joined(kernels, without=headers, layer=layer), layer, headers)
        parts.append(
            f"/* ---- The vector kernels again, for CPUs with {layer} ---- */\n\n"
            f"#ifdef MS_ABOVE_{layer.upper()}\n#include <immintrin.h>\n"
            f"MS_BEGIN_TARGET(MS_{layer.upper()}_FEATURES)\n\n{copy}\nMS_END_TARGET\n#endif\n"
        )
    return "\n".join(parts)


def library_for(program: str) -> str:
    """The standalone library, in whose tables only the kernels that this source calls are left.

    Nothing refers to the others then, so the C compiler spends no time or space on them.
    """
    opcodes = set(re.findall(r"\bMS_\w+", program))
    return _pruned(standalone_library(), lambda opcode: opcode in opcodes)


def _renamed(text: str, layer: str, shared_headers: Sequence[str]) -> str:
    """Puts the layer into each name that `text` declares: `vec_add` becomes `ms_avx2_vec_add`.

    Those are its macros and enumerators, and what starts with `ms_` or with the name of a file.
    """
    code = " ".join(word for word in _TOKEN.findall(text) if word.isidentifier())
    stems = "|".join(Path(name).stem for name in _files() if _is_vectorised(name))
    own = {"vec", "wide", *re.findall(rf"\b(?:ms|{stems})_\w*", code)}
    own.update(re.findall(r"^#define (\w+)", text, re.MULTILINE))
    own.update(re.findall(r"(\w+) = ", " ".join(re.findall(r"enum \{(.*?)\}", text, re.DOTALL))))
    own.difference_update(_TOKEN.findall(_joined(shared_headers)))

    def rename(token: re.Match[str]) -> str:
        if (name := token[0]) not in own:
            return name
        prefix = f"ms_{layer}_"
        return (prefix.upper() if name.isupper() else prefix) + re.sub("^(ms|MS)_", "", name)

    return _TOKEN.sub(rename, text)
