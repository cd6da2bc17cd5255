"""Timings and peak memory beside the peers. Run them with ``make bench``."""
