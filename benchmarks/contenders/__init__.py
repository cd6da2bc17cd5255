"""gp and its peers behind one interface; see `base.Contender`."""

from .base import Ours, entrants, lapack_floor
from .george import George
from .gpy import GPy
from .gpytorch import GPyTorch
from .sklearn import ScikitLearn
from .tinygp import TinyGP

NUMPY_PEERS = [ScikitLearn, GPy, George]
PEERS = [*NUMPY_PEERS, TinyGP, GPyTorch]

__all__ = ["NUMPY_PEERS", "PEERS", "Ours", "ScikitLearn", "TinyGP", "entrants", "lapack_floor"]
