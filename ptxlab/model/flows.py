"""A linear programme over variables that are never negative, with wishes as well as requirements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from threading import get_ident

import highspy

Terms = Mapping[int, float]  # the coefficient of each variable
_ROUNDING = 1e-6


class Programme:
    def __init__(self) -> None:
        self._prices: list[float] = []
        self._equations: list[tuple[Terms, float]] = []
        self._wishes: defaultdict[tuple[tuple[tuple[int, float], ...], float], float] = defaultdict(float)

    def variable(self, price: float) -> int:
        self._prices.append(price)
        return len(self._prices) - 1

    def require(self, terms: Terms, total: float) -> None:
        self._equations.append((terms, total))

    def prefer(self, terms: Terms, total: float, price: float) -> None:
        """The terms should add up to `total`, and each unit that they miss it by has a price."""
        self._wishes[tuple(terms.items()), total] += price

    def solve(self) -> list[float]:
        """The values of the variables at the lowest price."""
        while self._wishes:
            (terms, total), price = self._wishes.popitem()
            self.require({**dict(terms), self.variable(price): 1.0, self.variable(price): -1.0}, total)
        problem, columns = highspy.HighsLp(), len(self._prices)
        problem.num_col_, problem.num_row_, problem.col_cost_ = columns, len(self._equations), self._prices
        problem.col_lower_, problem.col_upper_ = [0.0] * columns, [highspy.kHighsInf] * columns
        problem.row_lower_ = problem.row_upper_ = [total for _, total in self._equations]
        matrix, rows = problem.a_matrix_, [terms for terms, _ in self._equations]
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_ = list(accumulate(map(len, rows), initial=0))
        matrix.index_ = [variable for terms in rows for variable in terms]
        matrix.value_ = [coefficient for terms in rows for coefficient in terms.values()]
        solver = _solver(get_ident())
        solver.passModel(problem)
        solver.run()
        assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal, solver.getModelStatus()
        return [value if value > _ROUNDING else 0.0 for value in solver.getSolution().col_value]


@lru_cache(maxsize=16)
def _solver(thread: int) -> highspy.Highs:
    """One for each thread, since making it takes longer than solving a kernel's programme."""
    solver = highspy.Highs()
    # With more threads it would keep a pool of them, which a forked worker waits for in vain.
    for option, value in (("output_flag", False), ("threads", 1), ("presolve", "off")):
        solver.setOptionValue(option, value)
    return solver
