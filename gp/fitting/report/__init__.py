"""What a fit gives back: errors, predictions, and a table."""
