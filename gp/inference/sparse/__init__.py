"""Titsias's variational GP, which needs only sums over blocks of rows."""
