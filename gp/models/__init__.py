"""Models: they hold data and parameters, check them, and cache what follows from them."""
