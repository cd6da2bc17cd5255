"""Run the benchmark suites: every module in benchmarks/suites is one."""

import argparse
import importlib
import os
import pkgutil
import time
from pathlib import Path

from . import suites
from .report import print_machine


def main():
    found = {
        module.name: importlib.import_module(f"{suites.__name__}.{module.name}")
        for module in pkgutil.iter_modules(suites.__path__)
    }
    default = [name for name, suite in found.items() if getattr(suite, "DEFAULT", True)]
    listing = "\n".join(
        f"  {name:<12}{suite.__doc__.splitlines()[0]}{'' if name in default else ' (on request)'}"
        for name, suite in found.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suite", nargs="*", default=default, help="the suites to run")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of CSV files")
    parser.add_argument(
        "--rows", type=int, nargs="+", metavar="N", help="the sizes for gradient and floor"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="small sizes, to see that all runs")
    size.add_argument("--full", action="store_true", help="every kernel, also in the slow cases")
    options = parser.parse_args()
    if unknown := [name for name in options.suite if name not in found]:
        parser.error(f"no suite named {', '.join(unknown)}; choose from {', '.join(found)}")
    if options.data and not any(options.data.glob("*.csv")):
        parser.error(f"no CSV files in {options.data}")

    # A long run's state, as for the peers that compile. The suite `compile` times getting there.
    os.environ.setdefault("GP_COMPILE", "always")
    print_machine()
    print(f"GP_COMPILE={os.environ['GP_COMPILE']}")
    for name in options.suite:
        print(f"\n== {name}: {found[name].__doc__.splitlines()[0]}")
        start = time.perf_counter()
        found[name].run(options)
        print(f"({time.perf_counter() - start:.0f} s)")


if __name__ == "__main__":
    main()
