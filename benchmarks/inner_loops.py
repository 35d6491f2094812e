"""Checks the tile's inner loops on CPUs that are not at hand, with the models of `llvm-mca`.

Each loop of a full-height tile, as gcc and clang compile it, must run at the pace of the CPU's
multipliers and keep its sums in registers.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import run

from ms_opt.lowering.c._library import standalone_library

LEAST_SHARE = 0.95
"""Of the pace that the same FMAs reach with nothing beside them."""

_ITERATIONS = 200
_FMA = re.compile(r"(vfmadd\d+ps|fmla|vmla\.f32)\b")
_STACK = re.compile(r"\(%rsp|\[sp\b")
_STORE = re.compile(r"vmov\w+\s+%[xyz]mm\d+, .*\(|(st[rp1]|stur|vst\w*)\b")


@dataclass(frozen=True)
class Target:
    layer: str
    triple: str
    cpus: tuple[str, ...]
    tiles: tuple[str, ...]
    """The functions to look at. The first is the layer's full tile."""
    flags: tuple[str, ...] = ()


TARGETS = [
    Target(
        "avx512",
        "x86_64-linux-gnu",
        ("icelake-server",),
        ("ms_avx512_tile_6x4", "ms_avx512_tile_6x3", "ms_avx512_tile_6x2", "ms_avx512_tile_5x4"),
    ),
    Target("avx2", "x86_64-linux-gnu", ("haswell", "znver3"), ("ms_avx2_tile_6x1",)),
    Target("neon", "aarch64-linux-gnu", ("neoverse-n1", "neoverse-v1", "neoverse-n2"), ("tile_5x1", "tile_4x1")),
    Target("neon", "arm-linux-gnueabihf", ("cortex-a57",), ("tile_2x1",), ("-march=armv7-a", "-mfpu=neon")),
]


def output_of(*command: str, text: str) -> str:
    done = run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def inner_loops(assembly: str, function: str) -> Iterator[list[str]]:
    """The loops of a function that hold FMAs and no other branch."""
    start = assembly.index(f"\n{function}:")
    text = assembly[start : assembly.index(f"\t.size\t{function},", start)]
    lines = [re.split(r"\s(?:# |//|@ )", line)[0].strip() for line in text.splitlines()]
    for end, line in enumerate(lines):
        if (jump := re.search(r"(\.L\w+)$", line)) and f"{jump[1]}:" in lines[:end]:
            body = lines[lines.index(f"{jump[1]}:") + 1 : end + 1]
            body = [each for each in body if each and not each.startswith((".", "#", "//", "@"))]
            if sum(".L" in each for each in body) == 1 and any(map(_FMA.match, body)):
                yield body


def cycles(instructions: list[str], triple: str, cpu: str) -> float:
    options = f"-mtriple={triple.replace('arm-','armv7-')}", f"-mcpu={cpu}", f"-iterations={_ITERATIONS}"
    report = output_of(sys.argv[1] if sys.argv[1:] else "llvm-mca", *options, text="\n".join(instructions))
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / _ITERATIONS


def main() -> int:
    source, failures = standalone_library(), 0
    print("| Layer | Compiler | Tile | CPU | FMAs | Others | Cycles | FMAs alone | Share | Spills |")
    print("|---" * 10 + "|")
    assemblies: dict[tuple[str, ...], str] = {}
    for target in TARGETS:
        for compiler in ([f"{target.triple}-gcc"], ["clang", f"--target={target.triple}"]):
            command = (*compiler, *target.flags, "-O2", "-S", "-xc", "-", "-o-")
            if command not in assemblies:
                assemblies[command] = output_of(*command, text=source)
            for tile in target.tiles:
                loops = list(inner_loops(assemblies[command], tile))
                most = max(sum(map(bool, map(_FMA.match, loop))) for loop in loops)
                for loop in loops:
                    fmas = [line for line in loop if _FMA.match(line)]
                    for cpu in target.cpus if len(fmas) == most else ():
                        whole, alone = (cycles(x, target.triple, cpu) for x in (loop, fmas))
                        spills = sum(bool(_STACK.search(x) or _STORE.match(x)) for x in loop)
                        failures += spills > 0 or alone / whole < LEAST_SHARE
                        print(target.layer, compiler[0], tile, cpu, len(fmas), len(loop)-len(fmas), whole, alone, spills)
                    Path(f"/tmp/w/{compiler[0]}-{tile}-{len(fmas)}.s").write_text("\n".join(loop))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
