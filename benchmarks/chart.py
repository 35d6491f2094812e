"""The README's chart. It has no background, and its colours suit light and dark pages."""

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from benchmarks.contenders import OURS, OURS_BF16, PEERS
from benchmarks.speed import Race

_INK = "#768390"
_COLOURS = ("#2f81f7", "#d9730d", "#2da44e", "#a371f7")
_WIDTH, _LEFT, _RIGHT, _TOP = 760, 270, 50, 62
_BAR, _GAP = 14, 12


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}"'
    return f"<text {place}>{escape(words)}</text>"


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(races: Sequence[Race]) -> str:
    groups: dict[str, dict[int, float]] = {}
    for name, suffix in ((OURS, ""), (OURS_BF16, ", bf16 weights")):
        for race in races:
            if name in race.seconds:
                groups.setdefault(race.case + suffix, {})[race.threads] = race.speedup(name)[1]
    counts = sorted({race.threads for race in races})
    colours = {count: _COLOURS[i % len(_COLOURS)] for i, count in enumerate(counts)}
    longest = max(1, *(speed for bars in groups.values() for speed in bars.values()))
    scale = (_WIDTH - _LEFT - _RIGHT) / (math.ceil(4 * longest) / 4)

    title = f"Speed of ms-opt, as a multiple of the faster of {' and '.join(PEERS)} in f32"
    parts = [f"<title>{title}</title>", _text(_WIDTH / 2, 18, title, "middle", 15)]
    for index, (count, colour) in enumerate(colours.items()):
        x = _LEFT + 100 * index
        label = "1 thread" if count == 1 else f"{count} threads"
        parts += [_box(x, 34, 12, 12, colour), _text(x + 18, 45, label)]
    y = _TOP
    for label, bars in groups.items():
        parts.append(_text(_LEFT - 10, y + _BAR * len(bars) / 2 + 4, label, "end"))
        for count, speed in bars.items():
            parts.append(_box(_LEFT, y, speed * scale, _BAR - 2, colours[count]))
            # The figure of a short bar stays clear of the peer's line.
            parts.append(_text(_LEFT + max(speed, 1) * scale + 6, y + 10, f"{speed:.2f}×", size=12))
            y += _BAR
        y += _GAP
    parts.append(_box(_LEFT + scale - 0.75, _TOP - 6, 1.5, y - _TOP, _INK))
    parts.append(_text(_LEFT + scale, y + 10, "the faster peer", "middle"))
    size = f'width="{_WIDTH}" height="{y + 20}" viewBox="0 0 {_WIDTH} {y + 20}"'
    root = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="{_INK}">'
    return "\n".join([root, *parts, "</svg>", ""])
