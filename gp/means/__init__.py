"""Prior means."""
