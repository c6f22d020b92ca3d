"""What compiled code can do that Python has no operator for, each as a few lines of LLVM IR."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

Result = TypeVar("Result", int, float)

DECLARATIONS = """
declare i64 @calloc(i64, i64)
declare i64 @malloc(i64)
declare void @free(i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.bitreverse.i64(i64)
declare float @llvm.fma.f32(float, float, float)
declare double @llvm.fma.f64(double, double, double)
declare double @llvm.sqrt.f64(double)
declare double @llvm.rint.f64(double)
declare double @llvm.floor.f64(double)
declare i64 @llvm.fptosi.sat.i64.f64(double)
declare i64 @llvm.fptoui.sat.i64.f64(double)
"""


@dataclass(frozen=True)
class Primitive(Generic[Result]):
    """`steps` take the arguments as %a, %b and %c, and leave the result in %r. Semicolons part them."""

    result: type[Result]
    parameters: tuple[type, ...]
    steps: str

    def __call__(self, *arguments: float) -> Result:
        raise TypeError("only compiled code can call a primitive")


def lanes(mask: int) -> Iterator[int]:
    """The positions of the set bits, lowest first. Compiled code may loop over it."""
    return (lane for lane in range(mask.bit_length()) if mask >> lane & 1)


def independent_lanes(mask: int) -> Iterator[int]:
    """As `lanes`, where no lap reads what another writes. The lowest 32 bits, if all set, go as vectors."""
    return lanes(mask)


def _on_words(count: int, steps: str) -> Primitive[int]:
    return Primitive(int, (int,) * count, steps)


def _load(bits: int) -> Primitive[int]:
    return _on_words(
        1, f"%p = inttoptr i64 %a to ptr; %v = load i{bits}, ptr %p; %r = zext i{bits} %v to i64"
    )


def _store(bits: int) -> Primitive[int]:
    return _on_words(
        2, f"%p = inttoptr i64 %a to ptr; %v = trunc i64 %b to i{bits}; store i{bits} %v, ptr %p"
    )


def _to_single(conversion: str) -> Primitive[float]:
    return Primitive(float, (int,), f"%f = {conversion} i64 %a to float; %r = fpext float %f to double")


load8, load16, load32 = _load(8), _load(16), _load(32)
store8, store16, store32 = _store(8), _store(16), _store(32)
allocate = _on_words(1, "%r = call i64 @malloc(i64 %a)")
allocate_zeros = _on_words(1, "%r = call i64 @calloc(i64 %a, i64 1)")
free = _on_words(1, "call void @free(i64 %a)")
# An address, the byte to put there, and how often.
fill = _on_words(
    3,
    "%p = inttoptr i64 %a to ptr; %v = trunc i64 %b to i8;"
    "call void @llvm.memset.p0.i64(ptr %p, i8 %v, i64 %c, i1 0)",
)
# The target, the source, and the number of bytes.
copy = _on_words(
    3,
    "%p = inttoptr i64 %a to ptr; %q = inttoptr i64 %b to ptr;"
    "call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 %c, i1 0)",
)

ones = _on_words(1, "%r = call i64 @llvm.ctpop.i64(i64 %a)")
trailing_zeros = _on_words(1, "%r = call i64 @llvm.cttz.i64(i64 %a, i1 0)")
leading_zeros = _on_words(1, "%r = call i64 @llvm.ctlz.i64(i64 %a, i1 0)")
reversed_bits = _on_words(1, "%r = call i64 @llvm.bitreverse.i64(i64 %a)")

# These read words as unsigned numbers.
below = _on_words(2, "%v = icmp ult i64 %a, %b; %r = zext i1 %v to i64")
shifted_down = _on_words(2, "%n = and i64 %b, 63; %r = lshr i64 %a, %n")
unsigned_quotient = _on_words(2, "%r = udiv i64 %a, %b")
upper_product = _on_words(
    2,
    "%x = zext i64 %a to i128; %y = zext i64 %b to i128; %p = mul i128 %x, %y; %u = lshr i128 %p, 64;"
    "%r = trunc i128 %u to i64",
)
unsigned_to_double = Primitive(float, (int,), "%r = uitofp i64 %a to double")
unsigned_to_single, signed_to_single = _to_single("uitofp"), _to_single("sitofp")

# A float from its bits, and back. The way back to f32 rounds to nearest.
double = Primitive(float, (int,), "%r = bitcast i64 %a to double")
double_bits = Primitive(int, (float,), "%r = bitcast double %a to i64")
single = Primitive(
    float, (int,), "%v = trunc i64 %a to i32; %f = bitcast i32 %v to float; %r = fpext float %f to double"
)
single_bits = Primitive(
    int, (float,), "%f = fptrunc double %a to float; %v = bitcast float %f to i32; %r = zext i32 %v to i64"
)

fused = Primitive(float, (float,) * 3, "%r = call double @llvm.fma.f64(double %a, double %b, double %c)")
fused_single = Primitive(
    float,
    (float,) * 3,
    "%x = fptrunc double %a to float; %y = fptrunc double %b to float; %z = fptrunc double %c to float;"
    "%f = call float @llvm.fma.f32(float %x, float %y, float %z); %r = fpext float %f to double",
)
square_root = Primitive(float, (float,), "%r = call double @llvm.sqrt.f64(double %a)")
nearest_whole = Primitive(float, (float,), "%r = call double @llvm.rint.f64(double %a)")
floor = Primitive(float, (float,), "%r = call double @llvm.floor.f64(double %a)")
# Rounded towards zero and clamped, with zero for NaN.
to_signed = Primitive(int, (float,), "%r = call i64 @llvm.fptosi.sat.i64.f64(double %a)")
to_unsigned = Primitive(int, (float,), "%r = call i64 @llvm.fptoui.sat.i64.f64(double %a)")
