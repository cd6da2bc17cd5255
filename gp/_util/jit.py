"""Compiling source text with Numba, cached on disk. Importing this module loads Numba.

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
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding  # type: ignore[import-untyped]

jit: Any = numba.njit  # which has no annotations


def compiled(source: str, name: str, signature: str, **options: Any) -> Callable[..., Any]:
    """The function ``name`` of a module with this source, compiled for one signature.

    The source must hold everything that is compiled in: it may import from Numba, NumPy and the
    standard library only. ``options`` are those of ``numba.njit``. Keep the result, as each call
    loads it anew.
    """
    try:
        recipe = json.dumps([source, name, signature, options, _toolchain()], default=sorted)
        module = f"gp_{name}_{hashlib.sha256(recipe.encode()).hexdigest()[:32]}"
        path = _stored(source, f"{module}.py")
        function = jit(signature, cache=True, **options)(_run(source, module, str(path))[name])
    except (OSError, RuntimeError, EOFError, UnpicklingError):  # no folder, a full disk, a cut file
        function = jit(signature, **options)(_run(source, "gp_uncached", "<generated>")[name])
    return function  # type: ignore[no-any-return]


def _toolchain() -> list[Any]:
    """What shapes the machine code, besides the source. Unlike machines may share a folder."""
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = binding.get_host_cpu_name(), sorted(binding.get_host_cpu_features().items())
    versions = sys.version, numba.__version__, np.__version__, binding.llvm_version_info
    return [settings, binding.get_process_triple(), processor, versions]


def _stored(source: str, filename: str) -> Path:
    """The source as a file in the user's cache, which is what Numba files its code under."""
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    path = Path(root).expanduser().absolute() / "hessian-gp" / filename
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, filename)
            draft.write_text(source, encoding="utf-8")
            draft.replace(path)
    return path


def _run(source: str, name: str, filename: str) -> dict[str, Any]:
    """The namespace of a new module. It runs the text that was hashed, and not the file."""
    module = sys.modules[name] = ModuleType(name)  # cached code finds its module by name
    exec(compile(source, filename, "exec"), vars(module))
    return vars(module)
