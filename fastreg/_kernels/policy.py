"""Every numba option, and the on-disk cache of compiled kernels."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_OPTIONS: dict[str, Any] = {
    # Full fastmath would report NaN as finite.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}


intrinsic: Callable[..., Any] = numba.extending.intrinsic
settings: Any = numba.config


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


# numba's own key misses callees in other files and compile flags, so ours covers this whole folder.
_BUILD = _digest(*(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_RUNTIME = f"{numba.__version__} {sys.implementation.cache_tag} {settings.BOUNDSCHECK}"


class _KernelCache(FunctionCache):
    """One self-contained file per signature, so processes can fill the cache at once."""

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = _digest(repr((signature, codegen.magic_tuple(), _RUNTIME)).encode())
        return Path(self.cache_path) / f"{self._py_func.__qualname__}.{_BUILD}.{key}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = pickle.loads(self._file(sig, target_context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        # Machine code needs the runtime alone; loading the compiler's registries takes 0.3 s.
        rtsys.initialize(target_context)
        return self._impl.rebuild(target_context, stored)

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        path = self._file(sig, data.codegen)
        draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
        with contextlib.suppress(OSError):
            draft.write_bytes(dumps(self._impl.reduce(data)))
            os.replace(draft, path)
            for other in path.parent.glob(f"{self._py_func.__qualname__}.*.nbc"):
                if _BUILD not in other.name:
                    other.unlink()


class _Fragment(JITCodeLibrary):
    """A helper's code, left as it is until a kernel links it in.

    numba would optimise it and make machine code again at each level of calls, which doubles the
    time of a first fit.
    """

    codegen = SimpleNamespace(get_env_name=lambda description: description.env_name, set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _FragmentCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Fragment(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    # numba would compile a callee again for each constant that it is given.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: template(
        tuple(map(types.unliteral, args)), keywords
    )
    return dispatcher


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _jit(function, **options)
    # With no writable folder, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return dispatcher


# Callers allocate every buffer, so serial code runs without reference counting (_nrt).
kernel: Callable[..., Any] = partial(_compile, _nrt=False)
# These two are called by address, from compiled code alone.
addressed: Callable[..., Any] = partial(_compile, no_rewrites=True, _nrt=False, no_cpython_wrapper=True)
parallel_kernel: Callable[..., Any] = partial(_compile, parallel=True, no_cpython_wrapper=True)
# A helper is called by kernels only, and is cached as a part of them.
_HELPER: dict[str, Any] = {"_nrt": False, "no_rewrites": True, "pipeline_class": _FragmentCompiler}
helper: Callable[..., Any] = partial(_jit, no_cpython_wrapper=True, **_HELPER)
inlined: Callable[..., Any] = partial(helper, forceinline=True)


def by_type(implementations: Callable[[], dict[type, Callable[..., Any]]]) -> Callable[..., Any]:
    """Makes a helper from a table of implementations, chosen by the class of the first argument."""
    table = implementations()
    options: Any = _OPTIONS | _HELPER | {"forceinline": True}

    def stub(*args: Any) -> Any:
        raise TypeError(f"{implementations.__name__} can only be called from a kernel")

    @numba.extending.overload(stub, jit_options=options, strict=False)
    def choose(*args: Any) -> Any:
        return table[np.ndarray if isinstance(args[0], types.Array) else args[0].instance_class]

    return stub
