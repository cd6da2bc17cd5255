"""Titsias's variational GP, which needs only sums over blocks of rows."""

from gp.sparse.model import SparseGP

__all__ = ["SparseGP"]
