"""The ISA's definitions for one thread, in Python's unbounded numbers. They share no code with the executor.

Each takes the mnemonic's modifiers and the operands' values. The caller cuts the result to its type.
"""

import math
import operator

ORDER = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ORDER |= {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}


def width(type):
    return int(type[1:])


def wrap(value, type):
    value %= 2 ** width(type)
    return value - 2 ** width(type) * (type[0] == "s" and value >> width(type) - 1)


def clamp(value, type):
    low = -(2 ** (width(type) - 1)) if type[0] == "s" else 0
    return min(max(value, low), low + 2 ** width(type) - 1)


def saturated(m, value):
    return clamp(value, m[-1]) if "sat" in m else value


def limited(m, count):
    return min(count, 32) if "clamp" in m else count % 32


def product(m, a, b):
    return a * b >> width(m[-1]) * ("hi" in m)


def product24(m, a, b):
    return wrap(wrap(a, m[-1][0] + "24") * wrap(b, m[-1][0] + "24") >> 16 * ("hi" in m), m[-1])


def carrying(m, a, b, carry):
    total = a % 2 ** width(m[-1]) + b % 2 ** width(m[-1]) + carry
    return (total, total >> width(m[-1])) if "cc" in m else total


def quotient(m, a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1) if b else -1


def place(m, count):
    return count % 256 if width(m[-1]) == 32 else min(count, 64)


def field(m, a, start, length):
    start, length, top = place(m, start), place(m, length), width(m[-1]) - 1
    sign = a >> min(start + length - 1, top) & 1 if length and m[-1][0] == "s" else 0
    return sum((a >> start + i & 1 if i < length and start + i <= top else sign) << i for i in range(top + 1))


def inserted(m, a, b, start, length):
    mask = (2 ** place(m, length) - 1) << place(m, start)
    return b & ~mask | a << place(m, start) & mask


def found(m, a):
    top = (~a if a < 0 else a).bit_length() - 1
    return width(m[-1]) - 1 - top if "shiftamt" in m and top >= 0 else top


def permuted(m, a, b, c):
    n = c % 4
    selectors = {
        "b32": [c >> 4 * i & 15 for i in range(4)],
        "f4e": [n + i for i in range(4)],
        "b4e": [(n - i) % 8 for i in range(4)],
        "rc8": [n] * 4,
        "ecl": [max(n, i) for i in range(4)],
        "ecr": [min(n, i) for i in range(4)],
        "rc16": [2 * (n % 2) + i % 2 for i in range(4)],
    }[m[-1]]
    data = (b << 32 | a).to_bytes(8, "little")
    return int.from_bytes(bytes(255 * (data[s - 8] > 127) if s > 7 else data[s] for s in selectors), "little")


def dot(m, a, b, c):
    bits, first = (16, 2 * ("hi" in m)) if m[0] in ("lo", "hi") else (8, 0)
    xs = [wrap(a >> shift, f"{m[-2][0]}{bits}") for shift in range(0, 32, bits)]
    return c + sum(x * wrap(b >> 8 * (first + i), f"{m[-1][0]}8") for i, x in enumerate(xs))


def video(first):
    def compute(m, a, b, *c):
        value = first(a, limited(m, b) if {"clamp", "wrap"} & set(m) else b)
        value = clamp(value, m[0]) if "sat" in m else value
        return value + sum(c)

    return compute


def extreme(pick):
    def compute(m, a, b):
        if isinstance(a, int):
            return max(pick(a, b), 0) if "relu" in m else pick(a, b)
        numbers = [x for x in (a, b) if x == x]
        if len(numbers) < 1 + ("NaN" in m):
            return math.nan
        if "xorsign" in m:
            return pick(map(abs, numbers)) * math.copysign(1, a) * math.copysign(1, b)
        return pick(numbers, key=lambda x: (x, math.copysign(1, x)))

    return compute


def compared(m, a, b, *c):
    if a != a or b != b:
        holds = m[0] == "nan" or m[0].endswith("u")
    else:
        holds = m[0] == "num" or (m[0] != "nan" and ORDER[m[0][:2]](a, b))
    combine = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}.get(m[1])
    return (combine(holds, *c), combine(not holds, *c)) if combine else holds


def converted(m, a):
    result, source = m[-2:]
    if result[0] == "f":
        a = math.copysign(WHOLE[m[0]](a), a) if m[0] in WHOLE and math.isfinite(a) else a
        return (min(a, 1.0) if a > 0 else 0.0) if "sat" in m else a
    if source[0] != "f":
        return clamp(a, result) if "sat" in m else a
    if a != a:
        return 2 ** (width(result) - 1) * (source == "f64" or width(result) == 64)
    return clamp(WHOLE[m[0]](a) if math.isfinite(a) else a, result)


DEFINITIONS = {
    "add": lambda m, a, b: carrying(m, a, b, 0) if "cc" in m else saturated(m, a + b),
    "sub": lambda m, a, b: carrying(m, a, ~b, 1) if "cc" in m else saturated(m, a - b),
    "addc": carrying,
    "subc": lambda m, a, b, carry: carrying(m, a, ~b, carry),
    "mul": product,
    "mad": lambda m, a, b, c: (
        carrying(m, product(m, a, b), c, 0) if "cc" in m else saturated(m, product(m, a, b) + c)
    ),
    "madc": lambda m, a, b, c, carry: carrying(m, product(m, a, b), c, carry),
    "mul24": product24,
    "mad24": lambda m, a, b, c: saturated(m, product24(m, a, b) + c),
    "div": quotient,
    "rem": lambda m, a, b: a - b * quotient(m, a, b) if b else -1,
    "sad": lambda m, a, b, c: abs(a - b) + c,
    "abs": lambda m, a: abs(a),
    "neg": lambda m, a: -a,
    "copysign": lambda m, a, b: math.copysign(b, a),
    "min": extreme(min),
    "max": extreme(max),
    "dp4a": dot,
    "dp2a": dot,
    "and": lambda m, a, b: a & b,
    "or": lambda m, a, b: a | b,
    "xor": lambda m, a, b: a ^ b,
    "not": lambda m, a: ~a,
    "cnot": lambda m, a: a == 0,
    "lop3": lambda m, a, b, c, _: a & b ^ c,  # the sweep's table is 0x6a
    "shl": lambda m, a, count: a << min(count, 64),
    "shr": lambda m, a, count: a >> count,
    "shf": lambda m, a, b, n: (b << 32 | a) >> (32 - limited(m, n) if m[0] == "l" else limited(m, n)),
    "popc": lambda m, a: a.bit_count(),
    "clz": lambda m, a: width(m[-1]) - a.bit_length(),
    "brev": lambda m, a: int(f"{a:0{width(m[-1])}b}"[::-1], 2),
    "bfind": found,
    "bfe": field,
    "bfi": inserted,
    "szext": lambda m, a, n: wrap(a, f"{m[-1][0]}{limited(m, n)}") if limited(m, n) else 0,
    "bmsk": lambda m, start, length: (2 ** limited(m, length) - 1) << limited(m, start),
    "prmt": permuted,
    "vadd": video(operator.add),
    "vsub": video(operator.sub),
    "vabsdiff": video(lambda a, b: abs(a - b)),
    "vmin": video(min),
    "vmax": video(max),
    "vshl": video(lambda a, count: wrap(a << count, "s34")),
    "vshr": video(operator.rshift),
    "setp": compared,
    "set": lambda m, *values: (1 if m[-2][0] == "f" else -1) * pair(compared(m, *values))[0],
    "selp": lambda m, a, b, c: a if c else b,
    "slct": lambda m, a, b, c: a if c >= 0 else b,
    "cvt": converted,
}


def pair(results):
    """A result and its carry or second predicate, which is 0 where there is none."""
    return results if isinstance(results, tuple) else (results, 0)
