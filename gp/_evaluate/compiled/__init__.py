"""Running a `Form` as one loop of machine code, where Numba is installed and that pays."""
