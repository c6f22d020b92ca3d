"""A bytecode interpreter: a switch in a loop, over a program in a struct, with threads that diverge."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "branches")
CHECK_SIZE = 300
TIME_SIZE = 1 << 20
ADD, MULTIPLY, XOR, ROTATE, SAVE, ADD_SAVED, SKIP_IF_BELOW, SKIP_IF_ODD = range(8)
# Fixed, because how far threads diverge decides the time.
OPCODES = [MULTIPLY, SAVE, ROTATE, SKIP_IF_ODD, ADD, XOR, SKIP_IF_BELOW, ADD_SAVED] * 3


def interpret(code, value):
    saved, skip = np.zeros_like(value), np.zeros(value.shape, bool)
    for opcode, operand in code:
        results = {
            ADD: value + operand,
            MULTIPLY: value * operand,
            XOR: value ^ operand,
            ROTATE: value << (operand & 31) | value >> (-operand & 31),
            ADD_SAVED: value + saved,
        }
        if opcode == SAVE:
            saved = np.where(skip, saved, value)
        value = np.where(skip, value, results.get(opcode, value))
        skip = ~skip & {SKIP_IF_BELOW: value < operand, SKIP_IF_ODD: value & 1 == 1}.get(opcode, False)
    return value


def case(n, rng):
    opcode, operand = (
        np.resize(np.int32(OPCODES), 32),
        rng.integers(1 << 30, 3 << 30, 32, dtype=np.uint32) | 1,
    )
    x = rng.integers(0, 1 << 32, 4099, dtype=np.uint32)  # repeated to fill n
    out = interpret(zip(OPCODES, operand.tolist(), strict=False), x)
    program = dict(code=dict(opcode=opcode, operand=operand), length=len(OPCODES))
    args = dict(program=program, x=np.resize(x, n), out=np.empty(n, np.uint32), n=n)
    return Case(threads=n, args=args, expect=dict(out=np.resize(out, n)))
