"""What the machine can do at best: its FMA peak and its read bandwidth."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import run

_BUFFER_BYTES = 1 << 30


@dataclass(frozen=True)
class Limits:
    threads: int
    flops: float
    bandwidth: float

    def seconds(self, flops: int, weight_bytes: int) -> float:
        """The least that this work can take, if the weights come from memory."""
        return max(flops / self.flops, weight_bytes / self.bandwidth)

    def best(self, other: "Limits") -> "Limits":
        """A shared machine can give less than it has for seconds on end, but never more."""
        return Limits(
            self.threads, max(self.flops, other.flops), max(self.bandwidth, other.bandwidth)
        )


def build_c(program: Path, *arguments: object) -> Path:
    """Builds with the compiler and the flags that `compile_model` uses."""
    from ms_opt.runtime.backends.c.kernels import native_compiler

    run(*native_compiler().command(), *arguments, "-lm", "-o", program)
    return program


def measure_limits(threads: int, buffer_bytes: int = _BUFFER_BYTES) -> Limits:
    with TemporaryDirectory() as scratch:
        source = Path(__file__).with_suffix(".c")
        program = build_c(Path(scratch, "machine"), "-ffp-contract=fast", source)
        return Limits(threads, *map(float, run(program, threads, buffer_bytes).split()))
