"""Runs a kernel on numba's threads when that is safe and pays, and serially otherwise."""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba
from numba import prange
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils, types

from .policy import addressed, intrinsic, kernel, parallel_kernel

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in multiply-adds of a tuned product, about 20 to the nanosecond.
PARALLEL_WORK = 1e6
WORK_PER_CALL = 1e10  # Ctrl-C waits for the call to return

# One caller at a time has the cores: workqueue aborts on a second, and OpenMP would oversubscribe.
_cores = threading.Lock()
_alone = ContextVar("alone", default=False)


def _layer_started() -> bool:
    try:
        numba.threading_layer()
    except ValueError:
        return False
    return True


def _forbid_threads_after_fork() -> None:
    global _inherited_layer
    _inherited_layer = _layer_started()


# GNU OpenMP kills a forked child that uses its parent's threads.
_inherited_layer = multiprocessing.parent_process() is not None and _layer_started()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forbid_threads_after_fork)


@cache
def _start_layer() -> None:
    """Starts numba's threads, and undoes its side effect of fixing the start method."""
    method = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    multiprocessing.set_start_method(method, force=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """For a task of a scheduler that already keeps every core busy."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def thread_count(work: float) -> int:
    """How many threads a job of this size should use."""
    if work < PARALLEL_WORK or _alone.get() or _inherited_layer or _cores.locked():
        return 1
    if multiprocessing.parent_process() is not None and "NUMBA_NUM_THREADS" not in os.environ:
        return 1  # the sibling workers have the other cores
    _start_layer()
    return numba.get_num_threads()


class _Claim:
    """Takes the cores, if they are wanted and free."""

    def __init__(self, wanted: bool) -> None:
        self.held = wanted

    def __enter__(self) -> bool:
        self.held = self.held and _cores.acquire(blocking=False)
        return self.held

    def __exit__(self, *exception: object) -> None:
        if self.held:
            _cores.release()


@intrinsic
def _share(typing_context: Any, value: Any) -> Any:
    """The address of a copy of `value` on the caller's stack."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit


@intrinsic
def _fetch(typing_context: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.bitcast(args[0], context.get_value_type(pointer.dtype).as_pointer()))

    return pointer.dtype(pointer), emit


@intrinsic
def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Calls the compiled function at `address`, which takes `arguments` and returns nothing."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        function = builder.inttoptr(args[0], convention.get_function_type(types.none, kinds).as_pointer())
        convention.call_function(builder, function, types.none, kinds, cgutils.unpack_tuple(builder, args[1]))
        return context.get_dummy_value()

    return types.none(address, arguments), emit


@parallel_kernel
def _on_threads(resume: int, run: int, shared: int, first: int, count: int, threads: int) -> None:
    for thread in prange(threads):
        slot = numba.int64(thread)
        _call(
            resume,
            (run, shared, first + count * slot // threads, first + count * (slot + 1) // threads, slot),
        )


@addressed
def _resume(run: int, shared: Any, first: int, stop: int, slot: int) -> None:
    _call(run, (first, stop, slot, *_fetch(shared)))


@kernel
def _start(on_threads: int, resume: int, run: int, first: int, count: int, threads: int, args: tuple) -> None:
    if on_threads:
        _call(on_threads, (resume, run, _share(args), first, count, threads))
    else:
        _call(resume, (run, _share(args), first, first + count, numba.int64(0)))


@cache
def _address(dispatcher: Any, *kinds: Any) -> int:
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@cache
def _parallel_loop() -> int:
    return _address(_on_threads, *[types.int64] * 6)


class Threaded:
    """A kernel `run(first, stop, slot, *args)` that does tasks first..stop using scratch `slot`.

    Tasks are cut by the shape of the data and write to separate memory. The one parallel loop calls
    `run` by its address, so `run` compiles once, and every thread count gives the same bits.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._run = addressed(function)
        self._starts: dict[bytes, tuple[Callable[..., None], int, int]] = {}

    def __call__(self, tasks: int, threads: int, work: float, *args: Any) -> None:
        if (key := compute_fingerprint(args)) not in self._starts:
            kinds, whole = numba.typeof(args), types.int64
            resume = _address(_resume, whole, types.CPointer(kinds), whole, whole, whole)
            run = _address(self._run, whole, whole, whole, *kinds)
            self._starts[key] = _start.compile((*[whole] * 6, kinds)), resume, run  # spares numba's dispatch
        start, resume, run = self._starts[key]
        per_call = threads * max(1, int(tasks * WORK_PER_CALL / max(work, 1)))
        with _Claim(threads > 1 and tasks > 1) as claimed:
            on_threads = _parallel_loop() if claimed else 0
            for first in range(0, tasks, per_call):
                start(on_threads, resume, run, first, min(per_call, tasks - first), threads, args)


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item], work: float) -> list[Result]:
    """Maps a job made of many kernel calls over the cores; the kernels inside run serially."""
    jobs = list(items)
    threads = min(len(jobs), thread_count(work))
    with _Claim(threads > 1) as claimed:
        if not claimed:
            return [function(job) for job in jobs]
        pool = ThreadPoolExecutor(threads)
        try:
            return list(pool.map(function, jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
