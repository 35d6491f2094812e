"""Checks the tiles' inner loops for CPUs that are not at hand, with the models of `llvm-mca`.

As gcc and clang compile them, the full tile's loop must be bound by the FMA ports, and no loop of
any shape may spill.
"""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from subprocess import PIPE, run

from ms_opt.lowering.c.library import standalone_library

LEAST_SHARE = 0.9
"""Of the rate that the FMA ports allow."""

_ITERATIONS = 200
_FMA = re.compile(r"(vfmadd\d+ps|fmla)\b")
_SPILL = re.compile(r"\(%rsp|\[sp\b|^vmov\w+\s+%[xyz]mm\d+, .*\(|^(st[rp1]|stur)\b")
"""Any use of the stack, and any store."""


@dataclass(frozen=True)
class Target:
    triple: str
    prefix: str
    """Of the tiles' functions, whose names end in their rows and vectors."""
    shapes: tuple[str, ...]
    """Those to simulate: the full tile, then the ones that most edges get."""
    cpus: tuple[str, ...]


TARGETS = {
    "x86": Target(
        "x86_64-linux-gnu", "ms_avx512_tile_", ("6x4", "5x4", "6x3", "6x2"), ("icelake-server",)
    ),
    "arm": Target(
        "aarch64-linux-gnu", "tile_", ("5x4", "4x4"), ("neoverse-n1", "neoverse-v1", "neoverse-n2")
    ),
}


def _output(*command: str, text: str) -> str:
    return run(command, input=text, stdout=PIPE, text=True, check=True).stdout


def _loops(assembly: str) -> Iterator[list[str]]:
    """Those that hold no other branch."""
    lines = [re.split(r"\s(?:# |//)", line)[0].strip() for line in assembly.splitlines()]
    for end, line in enumerate(lines):
        if (jump := re.search(r"(\.L\w+)$", line)) and f"{jump[1]}:" in lines[:end]:
            body = lines[lines.index(f"{jump[1]}:") + 1 : end + 1]
            body = [each for each in body if each and not each.startswith((".", "#", "//"))]
            if sum(".L" in each for each in body) == 1:
                yield body


def _fmas(loop: Sequence[str]) -> list[str]:
    return list(filter(_FMA.match, loop))


def _inner_loops(assembly: str, prefix: str) -> dict[str, list[str]]:
    """The loop with the most FMAs, for each shape of tile and each width of sweep."""
    pattern = rf"^{prefix}(\dx\d|sweep_\d):(.*?)^\t\.size"
    functions = re.findall(pattern, assembly, re.MULTILINE | re.DOTALL)
    return {shape: max(_loops(text), key=lambda x: len(_fmas(x))) for shape, text in functions}


def _share(loop: Sequence[str], mca: Sequence[str]) -> float:
    """The cycles that the ports need for the loop's FMAs, over those that the loop takes."""

    def figure(name: str, instructions: Sequence[str]) -> float:
        report = _output(*mca, f"-iterations={_ITERATIONS}", text="\n".join(instructions))
        return float(re.findall(rf"{name}:\s+([\d.]+)", report)[0])

    return figure("Block RThroughput", _fmas(loop)) * _ITERATIONS / figure("Total Cycles", loop)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in TARGETS:
        parser.add_argument(f"--{name}", default="llvm-mca", metavar="MCA", help="the one to run")
    programs = vars(parser.parse_args())
    source, has_failed = standalone_library(), False
    print("| CPU | Compiler | Share of the FMA rate, by tile | Loops that spill |")
    print("|---" * 4 + "|")
    for name, target in TARGETS.items():
        triple = target.triple
        compilers = {"gcc": [f"{triple}-gcc"], "clang": ["clang", f"--target={triple}"]}
        for compiler, command in compilers.items():
            assembly = _output(*command, "-O2", "-S", "-xc", "-", "-o-", text=source)
            loops = _inner_loops(assembly, target.prefix)
            spilling = sum(any(map(_SPILL.search, loop)) for loop in loops.values())
            for cpu in target.cpus:
                mca = programs[name], f"-mtriple={triple}", f"-mcpu={cpu}"
                shares = {shape: _share(loops[shape], mca) for shape in target.shapes}
                has_failed |= spilling > 0 or shares[target.shapes[0]] < LEAST_SHARE
                listed = ", ".join(f"{shape}: {share:.0%}" for shape, share in shares.items())
                print(f"| `{cpu}` | {compiler} | {listed} | {spilling} of {len(loops)} |")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
