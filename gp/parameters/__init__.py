"""Parameters: their names and roles."""
