"""Recursion to any depth. `sum(parts)` nests as deep as it is long, beyond Python's own limit."""

from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")

Recursive = Generator[Any, Any, T]
"""A call of a function that yields its own calls, as in ``result = yield f(part)``."""


def finish(call: Recursive[T]) -> T:
    """The result of such a call."""
    calls, result = [call], None
    while calls:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as returned:
            calls.pop()
            result = returned.value
    return result  # type: ignore[return-value]
