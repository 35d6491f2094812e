"""The kernel library's C files, joined into texts that include none of them.

A file that includes `vec.h` is compiled for a vector layer. The others are shared by all layers.
"""

import re
from collections.abc import Iterable, Sequence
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


def library_pieces(count: int) -> list[str]:
    """The library for the compiler's target, as at most `count` texts to compile side by side.

    Each piece that is vectorised pays for reading the intrinsics, so more are not always faster.
    """
    slowest = ["depthwise.c", "tile.c"]
    shared = _names(".c", vectorised=False)
    rest = [name for name in _names(".c", vectorised=True) if name not in slowest]
    if count == 1:
        return [_joined([*shared, *slowest, *rest])]
    groups = [[*shared, *slowest]] if count == 2 else [shared, slowest]
    ways = min(count - len(groups), len(rest))
    return [_joined(names) for names in (*groups, *(rest[i::ways] for i in range(ways)))]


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

    def prune(table: re.Match[str]) -> str:
        return _ENTRY.sub(lambda entry: entry[0] if entry[1] in opcodes else "", table[0])

    return _KERNEL_TABLE.sub(prune, standalone_library())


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
