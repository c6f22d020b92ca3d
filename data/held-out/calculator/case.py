"""Arithmetic formulas read by recursive descent: member functions that call each other."""

import math

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n


def factor(rng, depth):
    """A random piece of a formula, and its value."""
    choice = rng.integers(5) if depth else 4
    if choice < 2:
        text, value = formula(rng, depth - 1)
        return f"({text})", value
    if choice == 2:
        text, value = factor(rng, depth - 1)
        return (f"-{text}", -value) if rng.integers(2) else (f"~{text}", ~value)
    value = int(rng.integers(10000))
    return str(value), value


def formula(rng, depth):
    text, total = "", 0
    for sign in ["", *rng.choice(["+", "-"], rng.integers(1, 3))]:
        texts, values = zip(*(factor(rng, depth) for _ in range(rng.integers(1, 3))), strict=True)
        text += sign + "*".join(texts)
        total += -math.prod(values) if sign == "-" else math.prod(values)
    return text, total


def case(n, rng):
    texts, values = zip(*(formula(rng, 1) for _ in range(DISTINCT)), strict=True)
    text = np.frombuffer("".join(f"{own}\0" for own in texts).encode(), np.int8)
    starts = np.cumsum([0, *(len(own) + 1 for own in texts[:-1])], dtype=np.int32)
    args = dict(text=text, starts=np.resize(starts, n), values=np.empty(n, np.uint64), n=n)
    values = np.array([value % 2**64 for value in values], np.uint64)
    return Case(n, args, dict(values=np.resize(values, n)), block=128)
