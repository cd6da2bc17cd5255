"""Vecchia's approximation, which conditions each row on a few near ones."""
