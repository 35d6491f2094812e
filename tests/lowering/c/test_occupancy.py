"""The memory plan's search, against one that looks at every buffer."""

import numpy as np
import pytest

from ms_opt.lowering.kernels.occupancy import Occupancy


def lowest_gap(placed, lifetime, size):
    offset = 0
    for start, stop, other in sorted(placed, key=lambda each: each[0]):
        if other.start < lifetime.stop and lifetime.start < other.stop and start < offset + size:
            offset = max(offset, stop)
    return offset


@pytest.mark.parametrize("steps", [1, 7, 32, 100])
def test_each_buffer_takes_the_lowest_gap(steps):
    rng, arena, placed = np.random.default_rng(steps), Occupancy(steps), []
    for size in rng.integers(1, 50, 120).tolist():
        first, last = sorted(rng.integers(0, steps, 2).tolist())
        offset = arena.take_lowest(lifetime := range(first, last + 1), size)
        assert offset == lowest_gap(placed, lifetime, size)
        placed.append((offset, offset + size, lifetime))


def test_a_search_that_gives_up_goes_on_top():
    """The short lives leave hundreds of gaps at the second step, which are all too small."""
    arena = Occupancy(2)
    for _ in range(300):
        arena.take_lowest(range(1), 1)
        arena.take_lowest(range(2), 1)
    assert arena.take_lowest(range(1, 2), 2) == 600
    assert arena.take_lowest(range(1, 2), 1) == 0
