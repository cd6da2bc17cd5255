"""Second-order forward differentiation, on which every kernel's derivatives rest."""

from gp._forward.jet import Jet, as_jet, chain, value_of
from gp._forward.partials import Member, Partial, Products, term

__all__ = ["Jet", "Member", "Partial", "Products", "as_jet", "chain", "term", "value_of"]
