"""Evaluating a kernel: on tiles of point pairs, or as a state-space transition."""
