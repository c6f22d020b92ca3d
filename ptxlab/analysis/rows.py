"""A frame's rows as plain arrays.

Each step in pandas takes about a millisecond however small the frame is, and a page makes a hundred
comparisons. So a column is read once, and all that follows is NumPy's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptxlab.errors import UsageError
from ptxlab.results.records import KEY
from ptxlab.statistics import Floats

Texts: TypeAlias = NDArray[np.object_]
Flags: TypeAlias = NDArray[np.bool_]
Key: TypeAlias = tuple[str, ...]
Derived: TypeAlias = Callable[[pd.DataFrame], pd.Series]

_ABSENT = -1


@dataclass(frozen=True)
class Rows:
    """Rows of `frame` by their keys, in any order and with repeats. A key that it lacks has no values."""

    frame: pd.DataFrame
    keys: dict[Key, int]  # of the whole frame, with their positions
    _chosen: Texts
    _places: NDArray[np.intp]
    # Whole columns, each with one more value at its end, which stands for an absent row.
    _read: dict[tuple[str | Derived, type], NDArray[np.generic]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Rows:
        chosen = np.column_stack([frame[column].to_numpy(object) for column in KEY])
        keys = {tuple(key): place for place, key in enumerate(chosen.tolist())}
        if len(keys) < len(frame):
            raise UsageError("the results have several rows for one benchmark and variant")
        return cls(frame, keys, chosen, np.arange(len(frame)), {})

    def find(self, keys: Sequence[Key]) -> Rows:
        places = np.array([self.keys.get(key, _ABSENT) for key in keys], np.intp)
        return replace(self, _chosen=np.array(keys, object).reshape(-1, len(KEY)), _places=places)

    def where(self, kept: Flags) -> Rows:
        return replace(self, _chosen=self._chosen[kept], _places=self._places[kept])

    def by_benchmark(self) -> Iterator[Rows]:
        keys: dict[str, list[Key]] = {}
        for key in self.chosen:
            keys.setdefault(key[0], []).append(key)
        return map(self.find, keys.values())

    @property
    def chosen(self) -> list[Key]:
        return list(map(tuple, self._chosen.tolist()))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, column: str) -> Texts:
        """None stands for a missing value, and for all of a column that the frame lacks."""
        return self._chosen[:, KEY.index(column)] if column in KEY else self.derived(column)

    def derived(self, column: str | Derived) -> Texts:
        return self._column(column, object, None).astype(object, copy=False)

    def known(self, column: str) -> Flags:
        return pd.notna(self[column])

    def numbers(self, column: str) -> Floats:
        return self._column(column, float, np.nan).astype(float, copy=False)

    def holds(self, column: str | Derived) -> Flags:
        return self._column(column, bool, False).astype(bool, copy=False)

    @property
    def positions(self) -> NDArray[np.intp]:
        """In the frame, of the rows that it has."""
        return self._places[self._places != _ABSENT]

    @property
    def index(self) -> NDArray[np.intp]:
        """The frame's own labels of the rows that it has."""
        return self.frame.index.to_numpy(np.intp)[self.positions]

    def _column(self, column: str | Derived, kind: type, missing: object) -> NDArray[np.generic]:
        if (column, kind) not in self._read:
            whole: NDArray[np.generic] = np.full(len(self.frame) + 1, missing, kind)
            series = column(self.frame) if callable(column) else self.frame.get(column)
            if series is not None:
                values = series.to_numpy(object)
                known = pd.notna(values)
                whole[:-1][known] = values[known]
            self._read[column, kind] = whole
        return self._read[column, kind][self._places]
