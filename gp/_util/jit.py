"""Compiling source text, cached on disk: Python with Numba, or assembly with Numba's LLVM alone.

Numba's cache keeps an index of each function's variants. It writes the index before the code and
without a lock, so after a failed write, or a race, an entry can point to another variant's code.
Here every variant is a module of its own, named by a hash of all that its code depends on.
Whatever is stored under that name is right, whoever wrote it and whenever.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np

_OLDEST_LLVM = (20,)  # that of Numba 0.62

_engines: list[Any] = []  # each owns some machine code


def compiled(source: str, name: str, signature: str, **options: Any) -> Callable[..., Any]:
    """The function ``name`` of a module with this source, compiled for one signature.

    The source must hold everything that is compiled in: it may import from Numba, NumPy and the
    standard library only. ``options`` are those of ``numba.njit``. Keep the result, as each call
    loads it anew.
    """
    import numba

    jit: Any = numba.njit  # which has no annotations
    try:
        settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        versions = sys.version, numba.__version__, np.__version__
        module = f"gp_{name}_{_hashed(source, name, signature, options, settings, versions)}"
        path = _folder() / f"{module}.py"
        if not path.exists():  # Numba files its code under the source's path
            _write(path, source.encode())
        function = jit(signature, cache=True, **options)(_run(source, module, str(path))[name])
    except (OSError, RuntimeError, EOFError, UnpicklingError):  # no folder, a full disk, a cut file
        function = jit(signature, **options)(_run(source, "gp_uncached", "<generated>")[name])
    return function  # type: ignore[no-any-return]


@cache
def can_assemble() -> bool:
    try:
        llvm = _llvm()
        llvm.check_jit_execution()  # a system may forbid executable memory
    except (ImportError, OSError):
        return False
    return bool(llvm.llvm_version_info >= _OLDEST_LLVM)


@cache
def assembled(source: str, name: str) -> int:
    """The address of a function of this module in LLVM's assembly language, once it is compiled."""
    llvm, (triple, model, features) = _llvm(), processor()
    machine = llvm.Target.from_triple(triple).create_target_machine(model, features, jit=True)
    context, key, code = llvm.create_context(), _hashed(source), None

    def seal(code: bytes) -> bytes:
        return hashlib.sha256(key.encode() + code).digest()

    with suppress(OSError, RuntimeError):  # no file, or no home folder
        stored = (_folder() / f"gp_{name}_{key}.o").read_bytes()
        code = stored[32:] if stored[:32] == seal(stored[32:]) else None
    if code is None:
        with llvm.parse_assembly(source, context) as module:
            module.verify()
            code = machine.emit_object(module)
        with suppress(OSError, RuntimeError):
            _write(_folder() / f"gp_{name}_{key}.o", seal(code) + code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly("", context), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append((engine, context))
    return int(engine.get_function_address(name))


@cache
def processor() -> tuple[str, str, str]:
    """This one's triple, model and features, in LLVM's words."""
    llvm, features = _llvm(), ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


@cache
def _llvm() -> Any:
    from llvmlite import binding  # type: ignore[import-untyped]

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def _hashed(*recipe: Any) -> str:
    """With what else shapes the machine code, as unlike machines may share a folder."""
    text = json.dumps([recipe, processor(), _llvm().llvm_version_info], default=sorted)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _folder() -> Path:
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(root).expanduser().absolute() / "hessian-gp"


def _write(path: Path, contents: bytes) -> None:
    """So that others see all of the file, or none of it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(contents)
        draft.replace(path)


def _run(source: str, name: str, filename: str) -> dict[str, Any]:
    """The namespace of a new module. It runs the text that was hashed, and not the file."""
    module = sys.modules[name] = ModuleType(name)  # cached code finds its module by name
    exec(compile(source, filename, "exec"), vars(module))
    return vars(module)
