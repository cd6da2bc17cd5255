"""Small tools that know nothing of Gaussian processes."""
