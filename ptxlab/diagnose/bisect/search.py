"""Finding where a value changes along a line of steps, with few readings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

Value = float | str

# A figure wobbles from step to step. A change counts if it is this share of the range at the first readings.
SHARE_OF_RANGE = 0.1


@dataclass(frozen=True)
class Span:
    """The value differs at these two steps. No step between them has one, unless the change is `gradual`."""

    before: int
    after: int
    gradual: bool = False


@dataclass
class Search:
    """`read` gives a step's value, or None where it has none. `least` is the smallest change that counts."""

    read: Callable[[int], Value | None]
    count: int
    least: float | None = None
    values: dict[int, Value | None] = field(default_factory=dict)

    def spans(self, cheap: Iterable[int] = ()) -> list[Span]:
        """Each change between the outermost steps that have a value, and the `cheap` ones within them.

        A change that is undone before the next step that was read goes unseen.
        """
        ends = self._first(range(self.count)), self._first(reversed(range(self.count)))
        steps = sorted({step for step in (*ends, *cheap) if step is not None and self._at(step) is not None})
        if self.least is None:
            figures = [value for step in steps if isinstance(value := self._at(step), int | float)]
            self.least = SHARE_OF_RANGE * (max(figures, default=0) - min(figures, default=0))
        found = [span for before, after in pairwise(steps) for span in self._between(before, after)]
        if not found and steps and self._differ(steps[0], steps[-1]):
            return [Span(steps[0], steps[-1], gradual=True)]
        return found

    def _between(self, before: int, after: int) -> Iterator[Span]:
        if not self._differ(before, after):
            return
        middle = self._first(
            sorted(range(before + 1, after), key=lambda step: abs(2 * step - before - after))
        )
        if middle is None:
            yield Span(before, after)
        else:
            parts = [*self._between(before, middle), *self._between(middle, after)]
            yield from parts or [Span(before, after, gradual=True)]

    def _differ(self, one: int, other: int) -> bool:
        first, second = self._at(one), self._at(other)
        if isinstance(first, int | float) and isinstance(second, int | float):
            return first != second and abs(first - second) >= (self.least or 0)
        return first != second

    def _first(self, steps: Iterable[int]) -> int | None:
        return next((step for step in steps if self._at(step) is not None), None)

    def _at(self, step: int) -> Value | None:
        if step not in self.values:
            self.values[step] = self.read(step)
        return self.values[step]
