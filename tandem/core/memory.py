"""What glibc's malloc does with memory that has been freed."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # malloc.h
_FIRST_MAPPED_BYTES, _LAST_MAPPED_BYTES = 128 << 10, 32 << 20  # the range over which malloc moves that threshold


def keep_freed_memory() -> None:
    """Makes malloc reuse large blocks. By default each activation is mapped, and faulted in, afresh."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@contextmanager
def mapped_apart() -> Iterator[None]:
    """For loading what will be dropped one day. Its large blocks get pages of their own, and so leave no holes."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _FIRST_MAPPED_BYTES)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_THRESHOLD, _LAST_MAPPED_BYTES)  # once it is set, malloc no longer raises these two itself
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LAST_MAPPED_BYTES)


def return_freed_memory() -> None:
    """Hands free pages back to the kernel. By default those between blocks that are in use stay with the process."""
    ctypes.CDLL(None).malloc_trim(0)
