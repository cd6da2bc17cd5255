"""Saving, comparing and editing, for the tests of this folder."""

import json
from typing import ClassVar

import numpy as np

import gp

# Files in tests/data name these two classes, which must not change or move.


class SavedPulse(gp.FormulaMean):
    domains: ClassVar = {"at": "location", "w": "positive", "skew": (-1, 1), "share": (0.9, 1)}

    def formula(self, x, a, at, w, skew, share):
        z = (x[:, 0] - at) / w
        return a[x[:, 1].astype(int)] * (1 + skew * np.tanh(z)) / (share + z**2)


class SavedGrowth(gp.FormulaNoise):
    def formula(self, x, floor, rate):
        return floor + rate * x**2


def reloaded(model, path):
    model.save(path)
    return gp.load(path)


def answers(model, xo):
    if isinstance(model, gp.GPRegression):
        return [model.log_lh, *model.predict(xo, return_std=True)]
    return [model.log_lh, model.mean(xo), model.var(xo), model.dloglh_dtheta, model.params]


def assert_same(loaded, model, xo):
    assert type(loaded) is type(model)
    for got, expected in zip(answers(loaded, xo), answers(model, xo), strict=True):
        np.testing.assert_array_equal(got, expected)


def edit(path, change):
    with np.load(path) as file:
        members = dict(file)
    header = json.loads(members["gp_model"].item())
    change(header, members)
    np.savez(path, **members | {"gp_model": json.dumps(header)})
