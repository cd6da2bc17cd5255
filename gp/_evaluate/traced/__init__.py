"""Doing a job from a record of the kernel's steps.

`run` decides whether that pays, and `tracing` makes the record, a `program`. Its steps for a pair
of points are then taken by a compiled `loop`, or by a `replay` in NumPy.
"""
