"""Second-order forward differentiation, on which every kernel's derivatives rest."""

from gp._autodiff.jet import Jet, as_jet, chain, value_of
from gp._autodiff.partials import Member, Partial, Products, term

__all__ = ["Jet", "Member", "Partial", "Products", "as_jet", "chain", "term", "value_of"]
