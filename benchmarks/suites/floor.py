"""log_lh and its gradient against dpotrf + dpotri, without the peers."""

from ..problems import stationary_problems
from .gradient import compare

DEFAULT = False


def run(options):
    for n in options.rows or ((200,) if options.quick else (1000, 4000)):
        compare(stationary_problems(n), peers=[])
