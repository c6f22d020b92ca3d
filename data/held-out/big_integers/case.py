"""Modular powers of 256-bit integers, through a noinline product that takes and returns them by value."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
MODULUS, EXPONENT = 2**255 - 19, 37


def limbs(number):
    return np.frombuffer(number.to_bytes(32, "little"), np.uint32)


def case(n, rng):
    bases = [int.from_bytes(rng.bytes(32)) % MODULUS for _ in range(DISTINCT)]
    powers = [pow(base, EXPONENT, MODULUS) for base in bases]
    bases, powers = (np.resize(list(map(limbs, numbers)), (n, 8)) for numbers in (bases, powers))
    modulus = dict(value=dict(limb=limbs(MODULUS)), square=dict(limb=limbs(2**512 % MODULUS)))
    modulus["inverse"] = pow(-MODULUS, -1, 2**32)
    args = dict(modulus=modulus, bases=dict(limb=bases), powers=dict(limb=np.empty_like(powers)))
    return Case(n, args | dict(exponent=EXPONENT, n=n), dict(powers=dict(limb=powers)), block=128)
