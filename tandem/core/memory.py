"""What glibc's malloc does with memory that has been freed."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # malloc.h


def keep_freed_memory() -> None:
    """Makes malloc reuse large blocks. By default each activation is mapped, and faulted in, afresh."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def return_freed_memory() -> None:
    """Hands free pages back to the kernel. By default those between blocks that are in use stay with the process."""
    ctypes.CDLL(None).malloc_trim(0)
