"""The mathematics at fixed parameters: likelihoods, their derivatives, and predictions."""
