"""Second-order forward differentiation, on which every kernel's derivatives rest."""

from gp._forward.jet import Jet, as_jet, chain, combination, value_of
from gp._forward.partials import Partial, Products

__all__ = ["Jet", "Partial", "Products", "as_jet", "chain", "combination", "value_of"]
