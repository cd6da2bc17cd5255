"""Noise: independent from point to point, with a standard deviation that may vary."""

from gp.noise.base import Noise
from gp.noise.formula import FormulaNoise
from gp.noise.groups import GroupNoise
from gp.noise.varying import VaryingNoise

__all__ = ["FormulaNoise", "GroupNoise", "Noise", "VaryingNoise"]
