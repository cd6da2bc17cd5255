"""Prior means."""

from gp.means.formula import FormulaMean

__all__ = ["FormulaMean"]
