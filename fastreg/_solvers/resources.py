"""Memory and BLAS threads."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_ALWAYS_FITS = 2**26
_THREADED_BLAS_FLOPS = 5e9


def _memory_limits() -> Iterator[int]:
    if sys.platform == "win32":
        return
    import resource

    yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    yield from (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            yield int(Path("/sys/fs/cgroup", name).read_text())


def require_memory(numbers: float, purpose: str) -> None:
    """Refuses a job whose float64 arrays cannot fit: the system would grant them, then kill us."""
    needed = 8 * numbers
    if needed > _ALWAYS_FITS:
        limit = min((limit for limit in _memory_limits() if limit > 0), default=needed)
        if needed > limit:
            raise MemoryError(
                f"{purpose} needs {needed / 2**30:.1f} GiB of memory, "
                f"but this process may use {limit / 2**30:.1f} GiB."
            )


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before we look for it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneBlasThread:
    """Counts its users, so that overlapping fits restore the caller's setting exactly once."""

    def __init__(self) -> None:
        self._users = 0
        self._before: list[tuple[Any, int]] = []
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [(library, library.get_num_threads()) for library in _blas_libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            for library, threads in () if self._users else self._before:
                library.set_num_threads(threads)


_one_blas_thread = _OneBlasThread()
_unlimited = contextlib.nullcontext()


def blas_threads_for(flops: float, may_thread: bool = True) -> contextlib.AbstractContextManager[None]:
    """Idle BLAS threads spin for 0.1 s, against numba's and the other BLAS's, so only a long call may wake them."""
    return _one_blas_thread if may_thread and flops < _THREADED_BLAS_FLOPS else _unlimited
