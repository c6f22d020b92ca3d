"""The longest common subsequence of two listings.

difflib takes cubic time on code that repeats itself, as a copy of a struct does. Here one column of the usual
table is one integer, so a step costs a few operations on integers as long as the listing.
"""

from collections.abc import Hashable, Sequence

# The table takes a bit for each pair of lines. Beyond 128 MB the halves of the listings are aligned apart.
MAX_CELLS = 2**30


def common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Pairs of positions with equal items, rising on both sides."""
    shortest, head, tail = min(len(old), len(new)), 0, 0
    while head < shortest and old[head] == new[head]:
        head += 1
    while head + tail < shortest and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    middle = _middle(old[head : len(old) - tail], new[head : len(new) - tail])
    return [
        *((i, i) for i in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - back, len(new) - back) for back in range(tail, 0, -1)),
    ]


def _middle(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    if len(old) * len(new) > MAX_CELLS:
        i, j = len(old) // 2, len(new) // 2
        return common(old[:i], new[:j]) + [(i + a, j + b) for a, b in common(old[i:], new[j:])]
    places: dict[Hashable, int] = {}
    for i in range(len(old) if new else 0):
        places[old[i]] = places.get(old[i], 0) | 1 << i
    # Bit i of column j is set where old[i] adds nothing to what old[:i] has in common with new[:j].
    ones = (1 << len(old)) - 1
    columns = [ones]
    for item in new:
        column = columns[-1]
        matched = column & places.get(item, 0)
        columns.append(((column + matched) | (column - matched)) & ones)
    pairs, i, j = [], len(old), len(new)
    while i and j:
        if old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
            pairs.append((i, j))
        elif columns[j] >> (i - 1) & 1:
            i -= 1
        else:
            j -= 1
    return pairs[::-1]
