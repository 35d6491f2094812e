"""The results as Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from benchmarks.compile_time import Cost
from benchmarks.contenders import OURS, OURS_BF16, PEERS, REFERENCE
from benchmarks.generation.engines import ENGINES
from benchmarks.generation.measure import Generation
from benchmarks.generation.quality import Quality
from benchmarks.machine import Limits
from benchmarks.serving import STATIC
from benchmarks.speed import Race, transformer_mean
from benchmarks.standalone import Footprint
from benchmarks.work import Work

_F32 = (OURS, *PEERS)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    first, *rest = ("| " + " | ".join(map(str, row)) + " |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *rest, ""])


def _mb(count: int) -> str:
    return f"{count / 1e6:.1f} MB"


def limits_table(limits: Iterable[Limits]) -> str:
    return _table(
        ["Threads", "FMA peak", "Read bandwidth"],
        (
            [each.threads, f"{each.flops / 1e9:.0f} GFLOP/s", f"{each.bandwidth / 1e9:.1f} GB/s"]
            for each in limits
        ),
    )


def speed_table(
    races: Sequence[Race], limits: Mapping[int, Limits], work: Mapping[str, Mapping[str, Work]]
) -> str:
    """`work` is by case, and then by which of ours ran it."""

    def row(race: Race, name: str) -> list[object]:
        low, middle, high = race.speedup(name)
        needed = work[race.case][name]
        least = limits[race.threads].seconds(needed.flops, needed.weight_bytes)
        return [
            race.case + (", bf16 weights" if name == OURS_BF16 else ""),
            race.threads,
            *(f"{1e3 * race.median(each):.1f} ms" for each in (name, *PEERS)),
            f"{middle:.2f}×",
            f"{low:.2f} to {high:.2f}",
            f"{least / race.median(name):.0%}",
            f"{race.errors[name]:.1e}",
        ]

    header = ["Case", "Threads", *_F32, "Speed", "Quartiles", "Share of limit", "Error"]
    table = _table(header, (row(race, name) for race in races for name in work[race.case]))
    if (mean := transformer_mean(races)) is None:
        return table
    count = len({race.case for race in races if transformer_mean([race])})
    return f"{table}\nGeometric mean in f32 over the transformer cases ({count}): {mean:.2f}×.\n"


def _quartiles(race: Race, peers: Sequence[str]) -> str:
    return "{1:.2f}× ({0:.2f} to {2:.2f})".format(*race.speedup(OURS, peers))


def serving_table(races: Sequence[Race]) -> str:
    def against(race: Race, peer: str) -> str:
        return _quartiles(race, [peer]) if peer in race.seconds else ""

    return _table(
        ["Batch × length", "Threads", OURS, f"Against {REFERENCE}", "Against a static build"],
        (
            [
                *(race.case, race.threads, f"{1e3 * race.median(OURS):.1f} ms"),
                *(against(race, peer) for peer in (REFERENCE, STATIC)),
            ]
            for race in races
        ),
    )


def reference_table(races: Sequence[Race]) -> str:
    return _table(
        ["Case", "Threads", OURS, REFERENCE, "Speed", "Difference"],
        (
            [
                *(race.case, race.threads),
                *(f"{1e3 * race.median(name):.4g} ms" for name in (OURS, REFERENCE)),
                *(_quartiles(race, [REFERENCE]), f"{race.errors[OURS]:.1e}"),
            ]
            for race in races
        ),
    )


def quality_table(qualities: Mapping[str, Mapping[str, Quality]]) -> str:
    def row(case: str, ours: Quality, theirs: Quality) -> list[object]:
        sizes = [x.weight_bytes for x in (ours, theirs)]
        return [
            *(case, *map(_mb, sizes), f"{sizes[0] / sizes[1]:.3f}"),
            *(f"{x.divergence:.4f}" for x in (ours, theirs)),
            f"{ours.divergence / theirs.divergence:.2f}",
        ]

    return _table(
        ["Quality", "Weights", "llama.cpp's", "Ratio", "Divergence", "llama.cpp's", "Ratio"],
        (row(case, *engines.values()) for case, engines in qualities.items()),
    )


def generation_tables(runs: Sequence[Generation], limits: Limits) -> list[str]:
    engines = [name for name in ENGINES if any(name in run.later.seconds for run in runs)]

    def row(run: Generation, race: Race, cell: Callable[[float], str]) -> list[object]:
        peers = [name for name in race.seconds if name != OURS]
        cells = (cell(race.median(name)) if name in race.seconds else "" for name in engines)
        return [race.case, run.prompt, *cells, _quartiles(race, peers)]

    def share(run: Generation) -> str:
        return f"{limits.seconds(0, run.weight_bytes) / run.later.median(OURS):.0%}"

    def peaks(run: Generation) -> list[object]:
        memory = run.later.memory
        cells = (_mb(memory[name]["peak"]) if name in memory else "" for name in engines)
        return [run.later.case, run.prompt, *cells]

    return [
        _table(
            ["First token", "Prompt", *engines, "Speed"],
            (row(run, run.first, lambda seconds: f"{1e3 * seconds:.0f} ms") for run in runs),
        ),
        _table(
            ["Tokens a second", "Prompt", *engines, "Speed", "Share of limit"],
            ([*row(run, run.later, lambda x: f"{1 / x:.1f}"), share(run)] for run in runs),
        ),
        _table(["Peak memory", "Prompt", *engines], map(peaks, runs)),
    ]


def process_table(races: Sequence[Race]) -> str:
    def cell(memory: Mapping[str, int]) -> str:
        return f"{memory['peak'] / 1e6:.0f} / {memory['resident'] / 1e6:.0f}"

    most = max((race.threads for race in races), default=0)
    return _table(
        ["Process, peak / final MB", *_F32],
        (
            [race.case, *(cell(race.memory[name]) for name in _F32)]
            for race in races
            if race.threads == most
        ),
    )


def standalone_table(cases: Mapping[str, tuple[Footprint, Work]]) -> str:
    return _table(
        ["Case", "Weights", "Arena", "Peak", "Peak / (weights + arena)", "Arena / live", "model.c"],
        (
            [
                case,
                *map(_mb, (program.weights, work.arena_bytes, program.peak)),
                f"{program.peak / (program.weights + work.arena_bytes):.2f}",
                f"{work.arena_bytes / work.live_bytes:.2f}" if work.live_bytes else "",
                f"{program.source / 1e3:.0f} kB",
            ]
            for case, (program, work) in cases.items()
        ),
    )


def compilation_table(costs: Mapping[str, Cost]) -> str:
    return _table(
        ["Compilation", "Time", "Cache grows by", "Resident memory grows by"],
        (
            [name, f"{cost.seconds:.2f} s", _mb(cost.cache_growth), _mb(cost.resident_growth)]
            for name, cost in costs.items()
        ),
    )


def start_table(case: str, seconds: Mapping[str, float]) -> str:
    return _table(["A new process", *seconds], [[case, *(f"{x:.2f} s" for x in seconds.values())]])
