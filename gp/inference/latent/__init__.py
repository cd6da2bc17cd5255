"""A GP seen through a likelihood that is not Gaussian, on the solvers of the exact one."""
