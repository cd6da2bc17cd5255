"""Saving and loading models, without pickle. docs/saving.rst describes the format."""

import os
from typing import Any

from gp.gp import GP
from gp.storage import archive, limits, probes
from gp.storage.encoding import Encoder, decode
from gp.storage.recipes import MODELS

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file; see `GP.save`."""
    encoder = Encoder()
    try:
        encoder.encode(model, type(model).__name__)
        limits.check(encoder.objects, encoder.arrays)
    except limits.TooLarge as error:
        raise ValueError(f"cannot save this {type(model).__name__}: {error}") from None
    for part, probe in probes.take(model):
        record = encoder.objects[encoder.encode(part, "a part")["object"]]
        record["probe"] = {k: encoder.encode(v, "a probe") for k, v in probe._asdict().items()}
    archive.write(path, encoder.objects, encoder.arrays)


def load(path: str | os.PathLike[str], *, device: str = "cpu", check_kernels: bool = True) -> Any:
    """Read a model that its ``save`` method wrote.

    The file holds no code, and nothing is imported on its behalf. A kernel, mean or noise class of
    your own must be defined or imported first.

    Parameters
    ----------
    path : str or path-like
    device : str, default "cpu"
        Where a `GP` is to compute. The file does not say, so it opens on any machine.
    check_kernels : bool, default True
        Whether a kernel, mean or noise of your own must still give the values that it gave when it
        was saved. Pass False after a change that you intend, such as a corrected formula.

    Returns
    -------
    model
        Of the class that was saved.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a saved model, from a newer version or past the
        limits in :doc:`/saving`, or needs a class that is not defined or has changed. The message
        says which.

    Examples
    --------
    >>> import gp
    >>> gp.GP(gp.RBFKernel(w=2), [0, 1], [1, 3], s=0.1).save("model.npz")
    >>> gp.load("model.npz")
    <GP: RBFKernel(h=1.0, w=2.0), n=2, d=1, s=0.1>
    """
    try:
        model = decode(*archive.read(path), check_kernels)
        if type(model) not in MODELS:
            raise ValueError("it is not a saved model")
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error.__cause__
    if device != "cpu":
        if not isinstance(model, GP):
            raise ValueError(f"only a GP takes a device, and this is a {type(model).__name__}")
        model.device = device
    return model
