"""Settings for glibc's allocator, without which page faults take half the time of a large fit."""

import ctypes
import platform

from regline.settings import MIB

HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""For a new process: fault once every 2 MB of a large block, and not every 4 kB."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep(longest_block: int, most: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, longest_block)
        libc.mallopt(_M_TRIM_THRESHOLD, most)


def reuse_freed_memory() -> None:
    """Keep up to 64 MiB of freed memory for the next request."""
    _keep(32 * MIB, 64 * MIB)


def map_long_blocks() -> None:
    """For a body, which would leave a hole in the heap that later blocks fill and never free."""
    _keep(8 * MIB, 64 * MIB)


def keep_little_freed_memory() -> None:
    """For the rest of a request that is short of memory."""
    _keep(3 * MIB // 4, 16 * MIB)
    return_freed_memory()


def return_freed_memory() -> None:
    """For after a large reply was dropped, whose pieces lie below blocks that are still in use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
