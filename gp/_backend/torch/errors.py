"""What PyTorch's failures on a GPU mean to a user."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

USE_THE_CPU = 'To compute without a GPU, use device="cpu", or set model.device = "cpu".'

# CUDA, cuBLAS and cuSOLVER also allocate for themselves, and only the text tells such a failure.
_FAILED_ALLOCATION = re.compile("CUDA error: out of memory|_STATUS_ALLOC_FAILED")

# The libraries have vaguer codes for it too, which they share with other faults.
_LIBRARY_FAILURE = re.compile("_STATUS_(NOT_INITIALIZED|INTERNAL_ERROR|EXECUTION_FAILED)")
_NEARLY_FULL = 2**29  # free bytes


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]  # the rest is advice on debugging PyTorch
        if isinstance(error, torch.OutOfMemoryError) or _lacks_memory(cause):
            raise MemoryError(f"The GPU has too little memory for this job. {cause}") from None
        if "no kernel image is available" in cause:
            raise RuntimeError(_unsupported_card()) from None
        raise


def _lacks_memory(cause: str) -> bool:
    if _LIBRARY_FAILURE.search(cause):
        return bool(torch.cuda.mem_get_info()[0] < _NEARLY_FULL)
    return bool(_FAILED_ALLOCATION.search(cause))


def _unsupported_card() -> str:
    major, minor = torch.cuda.get_device_capability()
    return (
        f'device="cuda" cannot use the {torch.cuda.get_device_name()}: it is sm_{major}{minor}, '
        f"and PyTorch {torch.__version__} was built for {', '.join(torch.cuda.get_arch_list())}. "
        f"Install a build for this GPU; see https://pytorch.org/get-started/locally/. {USE_THE_CPU}"
    )
