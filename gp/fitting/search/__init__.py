"""The global search: where to start, and which maxima to keep."""
