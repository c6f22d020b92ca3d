"""What one request of a warp costs the memory system.

`m.positions` has each lane's address, or for local memory its offset in the thread's stack.
"""

from __future__ import annotations

from ptxlab.cpu.engine.code import WARP, Code, Op, Space, Tally
from ptxlab.cpu.engine.state import Machine
from ptxlab.cpu.native.primitives import fill, lanes
from ptxlab.cpu.native.records import WORD, Words

# As powers of two, in bytes: a bank's word, a sector and a cache line.
_BANK, _SECTOR, _LINE = 2, 5, 7


def _sorted_keys(m: Machine, mask: int, interleaved: bool) -> int:
    """Put the lanes' addresses in order into `m.keys`. In local memory, the lanes' words lie side by side."""
    keys, positions, count = m.keys, m.positions, 0
    for lane in lanes(mask):
        key = (positions[lane] >> _BANK) * WARP + lane << _BANK if interleaved else positions[lane]
        at = count
        while at and keys[at - 1] > key:
            keys[at] = keys[at - 1]
            at -= 1
        keys[at] = key
        count += 1
    return count


def _distinct(keys: Words, count: int, unit: int) -> int:
    found = 1
    for at in range(1, count):
        found += keys[at] >> unit != keys[at - 1] >> unit
    return found


def _longest_run(keys: Words, count: int) -> int:
    longest = run = 1
    for at in range(1, count):
        run = run + 1 if keys[at] == keys[at - 1] else 1
        longest = max(longest, run)
    return longest


def _wavefronts(m: Machine, count: int) -> int:
    """The most distinct words in one bank. Wide accesses are aligned, so their first words tell."""
    keys, banks, most = m.keys, m.banks, 0
    fill(banks.address, 0, WORD * WARP)
    for at in range(count):
        word = keys[at] >> _BANK
        if at == 0 or word != keys[at - 1] >> _BANK:
            banks[word % WARP] += 1
            most = max(most, banks[word % WARP])
    return most


def count_request(m: Machine, tally: Tally, op: Op, space: int, mask: int, size: int) -> None:
    count, keys, words = _sorted_keys(m, mask, space == Space.LOCAL), m.keys, max(size >> _BANK, 1)
    if space == Space.GLOBAL:
        tally.global_requests += 1
        tally.global_sectors += _distinct(keys, count, _SECTOR)
        tally.global_lines += _distinct(keys, count, _LINE)
    elif space == Space.LOCAL:
        tally.local_requests += 1
        tally.local_sectors += words * _distinct(keys, count, _SECTOR)
        tally.local_lines += words * _distinct(keys, count, _LINE)
    elif space == Space.SHARED:
        wavefronts = _wavefronts(m, count)
        tally.shared_requests += 1
        tally.shared_wavefronts += wavefronts
        tally.shared_bank_conflicts += wavefronts - (words * _distinct(keys, count, _BANK) + WARP - 1) // WARP
    else:
        tally.const_requests += 1
        tally.const_addresses += _distinct(keys, count, 0)
    if op.code == Code.UPDATE:
        tally.atomic_depth += _longest_run(keys, count)
