"""Mapping a file without holding a descriptor, which `mmap.mmap` does before Python 3.13."""

import ctypes
import mmap
import os
import sys
from contextlib import suppress
from ctypes import c_int, c_long, c_size_t, c_void_p
from typing import BinaryIO

import numpy as np

HUGE_PAGE = 2 << 20

_MAP_FIXED, _MADV_POPULATE_READ = 0x10, 22
_libc = ctypes.CDLL(None, use_errno=True)
_mmap, _madvise = _libc.mmap, _libc.madvise
_madvise.argtypes = [c_void_p, c_size_t, c_int]
_mmap.argtypes, _mmap.restype = [c_void_p, c_size_t, c_int, c_int, c_int, c_long], c_void_p


def map_file(file: BinaryIO) -> bytes | mmap.mmap:
    """Its content, read-only. The file is laid over an anonymous mapping, which owns the range."""
    if not (size := os.fstat(file.fileno()).st_size):
        return b""
    content = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
    start = np.frombuffer(content, np.uint8).ctypes.data
    if _mmap(start, size, mmap.PROT_READ, mmap.MAP_SHARED | _MAP_FIXED, file.fileno(), 0) != start:
        raise OSError(code := ctypes.get_errno(), os.strerror(code), file.name)
    return content


def map_in_huge_pages(file: BinaryIO) -> bytes | mmap.mmap:
    """Asks Linux to cache it in huge pages, which saves a large model most of its TLB misses.

    That holds for the parts that are not cached yet, if its size is a multiple of `HUGE_PAGE`.
    """
    content = map_file(file)
    if sys.platform == "linux" and isinstance(content, mmap.mmap):
        with suppress(OSError):
            content.madvise(mmap.MADV_HUGEPAGE)
    return content


def populate(content: bytes | mmap.mmap, start: int, size: int) -> None:
    """Asks Linux to cache that part of a mapping now. Unlike `mmap.madvise`, it frees the GIL."""
    if sys.platform == "linux":
        address = np.frombuffer(content, np.uint8).ctypes.data + start
        _madvise(address - start % mmap.PAGESIZE, size + start % mmap.PAGESIZE, _MADV_POPULATE_READ)
