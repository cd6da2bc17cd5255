"""The local optimiser: from one start to one maximum."""
