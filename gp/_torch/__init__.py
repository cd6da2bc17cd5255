"""PyTorch as the home of the dense solver's arrays. Nothing else in the package imports it."""

from gp._torch.array import DeviceArray
from gp._torch.backend import TorchBackend, cuda

__all__ = ["DeviceArray", "TorchBackend", "cuda"]
