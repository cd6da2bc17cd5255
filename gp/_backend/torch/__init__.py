"""PyTorch as the home of the dense solver's arrays. Nothing else in the package imports it."""

from gp._backend.torch.array import DeviceArray
from gp._backend.torch.backend import TorchBackend, cuda

__all__ = ["DeviceArray", "TorchBackend", "cuda"]
