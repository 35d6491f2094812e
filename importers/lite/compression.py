"""The codes in which Lite's converter stores weights. It takes whichever is the shortest."""

from collections.abc import Sequence

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.base import require
from .records import DAMAGED


class _Bits:
    """A stream of unsigned numbers, each with its highest bit first."""

    def __init__(self, content: bytes) -> None:
        self._left = np.unpackbits(np.frombuffer(content, np.uint8))

    def numbers(self, count: int, bits: int) -> ms.Array:
        require(bits <= 32 and count * bits <= len(self._left), DAMAGED)
        taken, self._left = np.split(self._left, [count * bits])
        values = np.zeros(count, np.int64)
        for column in taken.reshape(count, bits).T:
            values = values << 1 | column
        return values

    def number(self, bits: int) -> int:
        return int(self.numbers(1, bits)[0])

    def looked_up(self, count: int, bits: int) -> ms.Array:
        """A table of the integers that occur, and then `count` places in it."""
        size = self.number(bits) or 2**bits
        table = self.numbers(size, bits) - 2 ** (bits - 1)
        places = self.numbers(count, (size - 1).bit_length())
        require(bool((places < size).all()), DAMAGED)
        return table[places]


def decode_indexed(content: bytes, count: int, bits: int) -> ms.Array:
    return _Bits(content).looked_up(count, bits)


def decode_sparse(content: bytes, count: int, bits: int, zero_points: Sequence[float]) -> ms.Array:
    """Each listed integer follows a gap of zero points, which serve equal parts of the tensor."""
    stream = _Bits(content)
    gap_bits, listed = stream.number(8), stream.number(32)
    require(listed <= count and count % len(zero_points) == 0, DAMAGED)
    values = stream.looked_up(listed, bits)
    places = np.cumsum(stream.numbers(listed, gap_bits) + 1) - 1
    require(bool((places < count).all()), DAMAGED)
    integers = np.repeat(np.array(zero_points, np.int64), count // len(zero_points))
    integers[places] = values
    return integers


def decode_fse(content: bytes, count: int, dtype: ms.DType) -> ms.Array:
    """Finite state entropy: each state names a symbol, and says how to read the next state.

    The symbols' frequencies and values come first, and then a stream that is read backwards.
    """
    at = 0

    def read(kind: str | ms.DType, size: int, aligned: bool = False) -> ms.Array:
        nonlocal at
        start = at + -at % 8 if aligned else at
        at = start + size * np.dtype(kind).itemsize
        require(size >= 0 and at <= len(content), DAMAGED)
        return np.frombuffer(content, kind, size, start)

    (kinds, state_bits), (words,) = read("<u2", 2).tolist(), read("<u4", 1).tolist()
    frequencies, values = read("<u4", kinds), read(dtype, kinds, aligned=True)
    stream, (last_bits,) = read("<u8", words, aligned=True), read("u1", 1).tolist()
    require(state_bits <= 16 and frequencies.sum() == 2**state_bits and last_bits <= 64, DAMAGED)
    symbols, widths, bases = _fse_table(frequencies, state_bits)

    # The words are filled from their highest bit, so the stream is one big-endian number.
    pending, states = list(map(int, stream)), list[int]()
    require(bool(pending), DAMAGED)
    held, size = pending.pop() >> 64 - int(last_bits), int(last_bits)
    base, width = 0, int(state_bits)
    for _ in range(count):
        if size < width:
            require(bool(pending), DAMAGED)
            held, size = pending.pop() << size | held, size + 64
        states.append(state := base + (held & (1 << width) - 1))
        held, size, base, width = held >> width, size - width, bases[state], widths[state]
    return values[symbols[states[::-1]]]


def _fse_table(frequencies: ms.Array, state_bits: int) -> tuple[ms.Array, list[int], list[int]]:
    """For each state: its symbol, how many bits it reads, and what they are added to."""
    size = 2**state_bits
    require((step := size // 2 + size // 8 + 3) % 2 == 1, DAMAGED)
    symbols = np.empty(size, np.int64)
    symbols[np.arange(size) * step % size] = np.repeat(np.arange(len(frequencies)), frequencies)
    seen, widths, bases = frequencies.tolist(), list[int](), list[int]()
    for symbol in symbols.tolist():
        widths.append(width := state_bits + 1 - seen[symbol].bit_length())
        bases.append((seen[symbol] << width) - size)
        seen[symbol] += 1
    return symbols, widths, bases
