"""Settings for glibc's allocator, without which page faults take half the time of a large fit."""

import ctypes
import platform

from regline.settings import MIB, Settings

HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
"""For a new process: fault once every 2 MB of a large block, and not every 4 kB."""

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_freed_memory(settings: Settings) -> None:
    """Keep some freed memory for the next request: 64 MiB, or less where memory is short."""
    if _LIBC:
        kept = min(64 * MIB, settings.max_working_bytes // 32)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, kept // 2)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, kept)


def return_freed_memory(reserved: int, settings: Settings) -> None:
    """After a large request, whose freed blocks may lie below some that are still in use."""
    if _LIBC and reserved > settings.max_working_bytes // 4:
        _LIBC.malloc_trim(0)
