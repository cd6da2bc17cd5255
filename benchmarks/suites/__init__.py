"""One suite per module: a one-line docstring and ``run(options)``.

`options` has ``quick``, ``full``, ``rows`` and ``data``. ``DEFAULT = False`` keeps a slow suite out
of the default run.
"""
