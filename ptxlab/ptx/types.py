"""PTX's fundamental types and state spaces."""

TYPE_BYTES = {
    **{f"{kind}{8 * size}": size for kind in "bus" for size in (1, 2, 4, 8)},
    **{"b128": 16, "f16": 2, "bf16": 2, "f16x2": 4, "bf16x2": 4, "tf32": 4, "f32": 4, "f32x2": 8, "f64": 8},
    **{"u16x2": 4, "s16x2": 4, "e4m3x2": 2, "e5m2x2": 2, "pred": 0},
}
INTEGER_TYPES = frozenset(f"{kind}{bits}" for kind in "bus" for bits in (8, 16, 32, 64))
POINTER_BYTES = 8
OPAQUE_TYPES = frozenset({"texref", "samplerref", "surfref"})
MEMORY_SPACES = ("global", "shared", "local", "param", "const")
SPACES = frozenset({*MEMORY_SPACES, "reg", "sreg", "tex", "surf"})


def aligned(offset: int, alignment: int) -> int:
    """The first multiple of `alignment` at or after `offset`."""
    return -(-offset // alignment) * alignment
