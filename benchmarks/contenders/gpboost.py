"""Vecchia's approximation in GPBoost, for a Matérn ½ kernel and a linear mean."""

import gpboost
import numpy as np


class GPBoost:
    name = "GPBoost"

    def __init__(self, x, y, neighbours=30):
        self.x, self.y = x, y
        self.model = gpboost.GPModel(
            gp_coords=x, cov_function="exponential", gp_approx="vecchia", num_neighbors=neighbours
        )

    def value(self, h, w, s):
        """The log likelihood, with a mean of zero."""
        return -self.model.neg_log_likelihood(np.array([s**2, h**2, w]), self.y)

    def fit(self):
        self.model.fit(self.y, _linear(self.x))

    def predict(self, xo):
        """The mean and the variance of new observations."""
        found = self.model.predict(gp_coords_pred=xo, X_pred=_linear(xo), predict_var=True)
        return found["mu"], found["var"]


def _linear(x):
    return np.column_stack([np.ones(len(x)), x])
