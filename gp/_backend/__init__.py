"""Where arrays live: in main memory, or on a GPU."""
