"""Every mnemonic of the executor's tables, as kernels that apply it to edge values."""

import random
import re
from functools import cache

import numpy as np

from ptxlab.cpu import semantics
from ptxlab.cpu.semantics.forms import DTYPES, FLOATS
from ptxlab.cpu.semantics.rounding import FORMATS, narrow, widen
from tests.cpu.support import launch

EDGES = 32
THREADS = 2 * EDGES**2  # every pair of edge values, and as many random ones

_WORDS = {
    "INT": "{u,s}{16,32,64}",
    "WHOLE": "{u,s}{8,16,32,64}",
    "W32": "{u32,s32}",
    "WORD": "{u,s}{32,64}",
    "MODE": "{rn,rz,rm,rp}",
    "FTZ": "{,.ftz}",
    "SAT": "{,.sat}",
    "HALF": "f16{,x2}",
    "BRAIN": "bf16{,x2}",
    "ORDER": "{eq,ne,lt,le,gt,ge}",
    "COMPARE": "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}",
    "BOOL": "{,.and,.or,.xor}",
}

# Braces list alternatives, as in the shell. Each line is one kernel.
EXACT = """
{add,sub,div,rem,min,max,sad}.INT {abs,neg}.s{16,32,64} {add,sub}.sat.s32
{add.cc,sub.cc,addc,subc,addc.cc,subc.cc}.WORD {mad.{lo,hi}.cc,madc.{lo,hi}{,.cc}}.WORD
{mul,mad}.{lo,hi}.INT {mul,mad}.wide.{u,s}{16,32} {mul24,mad24}.{lo,hi}.W32 {mad,mad24}.hi.sat.s32
{add,min,max}.{u,s}16x2 {min,max}.relu.{s32,s16x2} {dp4a,dp2a.lo,dp2a.hi}.W32.W32
{and,or,xor,not}.{pred,b16,b32,b64} {cnot,shl,shr}.b{16,32,64} shr.INT shf.{l,r}.{clamp,wrap}.b32 lop3.b32
{popc,clz,brev,bfi}.b{32,64} {bfe,bfind,bfind.shiftamt}.WORD fns.b32
szext.{clamp,wrap}.W32 bmsk.{clamp,wrap}.b32 prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}
{vadd,vsub,vabsdiff}.{u32.W32.W32,s32.W32.W32SAT}{,.add}
{vmin,vmax}.W32.W32.W32SAT{,.add}
{vshl,vshr}.W32.W32.u32SAT.{clamp,wrap}{,.add}
{add,sub,mul}{,.MODE}{FTZSAT.f32,.f64}
{fma,mad}.MODE{FTZSAT.f32,.f64}
{div,rcp,sqrt}.MODE{FTZ.f32,.f64}
{add,sub,mul,fma.rn}{FTZSAT.HALF,.BRAIN} fma.rn{FTZ.relu.HALF,.relu.BRAIN}
{abs,neg}{FTZ.{f32,HALF},.f64,.BRAIN} copysign.f{32,64}
{min,max}{{FTZ{,.NaN}{,.xorsign.abs}.{f32,HALF}},{,.NaN}{,.xorsign.abs}.BRAIN,.f64}
setp.ORDER.INT setp.{lo,ls,hi,hs}.u{16,32,64} setp.{eq,ne}.b{16,32,64} setp.ltBOOL.{s32,f32,f16x2}
setp.COMPARE{FTZ.{f32,HALF},.f64,.BRAIN}
set.{lt,eq}BOOL.{u32,s32,f32}.{s16,u32,s64,f32,f64} set.neuFTZ.{u32,f32}.f32
set.{ge,nan}.{f16.{f16,f32},{u16,s32}.f16,{f16x2,u32}.f16x2,bf16.f32,u16.bf16,{bf16x2,s32}.bf16x2}
selp.{INT,b32,f32,f64} slct.{u16,b32,f64}.s32 slctFTZ.{s32,f32}.f32
testp.{finite,infinite,number,notanumber,normal,subnormal}.f{32,64}
cvt.WHOLE.WHOLE cvt.sat.{u8,s8}.{INT} cvt.sat.{u16,s16}.WORD cvt.sat.W32.{u,s}64
cvt.sat.u{8,16,32,64}.s8 cvt.sat.u32.s32 cvt.sat.s32.u32 cvt.sat.u64.s64 cvt.sat.s64.u64
cvt.MODE.{f16,f32,f64}.WHOLE cvt.rn.sat.{f16,f32,f64}.s32 cvt.MODE.bf16.{s16,WORD}
cvt.MODEi.WHOLE.{f16,f32,f64}
cvt.{rmi,rpi}.ftz.WORD.f32 cvt.rzi.sat.s32.f32 cvt.MODEi.{s16,WORD}.bf16
cvt.MODEi{FTZSAT.f32.f32,SAT.f64.f64,SAT.f16.f16,.bf16.bf16} cvtFTZSAT.{f32.{f16,f32},f64.f32}
cvt.MODE{FTZSAT.{f32.f64,f16.f32},SAT.f16.f64,.bf16.{f32,f64}} cvt.{f64.{f16,bf16},f32.bf16}
cvt.{rn,rz}{,.relu}{,.satfinite}.{HALF,BRAIN}.f32 cvt.{rna,rn,rz}.tf32.f32
cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.{f32,f16x2} cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}
cvt.pack.sat.{{u,s}16.s32,{u,s}{2,4,8}.s32.b32}
""".strip().splitlines()

APPROXIMATE = """
{div.full,div.approx,{rcp,sqrt,rsqrt,sin,cos,lg2,ex2}.approx}FTZ.f32 tanh.approx.f32
rcp.approx.ftz.f64 rsqrt.approxFTZ.f64 {tanh.approx.{HALF,BRAIN},ex2.approx.{HALF,ftz.BRAIN}}
""".strip().splitlines()


def _expand(pattern):
    innermost = re.search(r"\{([^{}]*)\}", pattern)
    if not innermost:
        return [pattern]
    before, after = pattern[: innermost.start()], pattern[innermost.end() :]
    return [word for choice in innermost[1].split(",") for word in _expand(before + choice + after)]


@cache
def mnemonics(family):
    family = re.sub("|".join(_WORDS), lambda word: _WORDS[word[0]], family)
    return list(dict.fromkeys(word for pattern in family.split() for word in _expand(pattern)))


def form(mnemonic):
    opcode, *modifiers = mnemonic.split(".")
    return semantics.form(opcode, tuple(modifiers), 4 if {"and", "or", "xor"} & set(modifiers) else 3)


def _float_edges(type, rng):
    """Bit patterns: zeros, subnormals, ties, integers' limits, extremes and NaN. Then random ones."""
    bits = 8 * DTYPES[type].itemsize
    fraction = 52 if type == "f64" else FORMATS[type].precision - 1
    sign, infinity = 1 << bits - 1, (1 << bits - 1) - (1 << fraction)

    def encoded(*numbers):
        with np.errstate(over="ignore"):
            return narrow(np.array(numbers), type).view(f"u{bits // 8}").tolist()

    one, epsilon = encoded(1.0)[0], 2.0**-fraction
    signed = [0, 1, (1 << fraction) - 1, 1 << fraction, infinity - 1, infinity, one, *encoded(2.5, 2.0**31)]
    edges = [*signed, *(value | sign for value in signed), infinity + 1, sign - 1, one + 1, one - 1]
    edges += encoded(0.5, -1.5, epsilon / 2, -0.1, 3.0, 255.5, 65520.0, 2.0**32, 2.0**63, 2.0**64)
    near = encoded(*(rng.uniform(-2, 2) * 2.0 ** rng.randint(-12, 12) for _ in range(THREADS)))
    # A few low bits cleared make ties for the narrower types.
    return edges, [
        rng.choice([v, v, v >> fraction // 2 << fraction // 2, rng.getrandbits(bits)]) for v in near
    ]


def _integer_edges(bits, rng):
    top = 1 << bits - 1
    edges = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, -1, -2, -7, -128, -129]
    edges += [top, top - 1, top + 1, 0x8000, 0xFFFF, 0x800000, 0x1000001, 0x20000080000001]
    randoms = (rng.getrandbits(rng.choice([bits, bits, 5, rng.randint(1, bits)])) for _ in range(THREADS))
    return edges, [value * rng.choice([1, 1, -1]) for value in randoms]


@cache
def inputs(type):
    """Four operands for each thread, as bits in uint64."""
    rng, element = random.Random(type), type.removesuffix("x2")
    if type in FLOATS and element != type:
        return inputs(element) | np.roll(inputs(element), 5 * EDGES + 3, axis=1) << np.uint64(16)
    bits = 1 if type == "pred" else 8 * DTYPES[type].itemsize
    edges, randoms = _float_edges(type, rng) if type in FLOATS else _integer_edges(bits, rng)
    assert len(edges) == EDGES
    columns = [
        [a for a in edges for _ in edges],
        edges * EDGES,
        *(rng.choices(edges, k=EDGES**2) for _ in "cd"),
    ]
    filled = [column + rng.sample(randoms, THREADS - EDGES**2) for column in columns]
    return np.array([[value % 2**bits for value in column] for column in filled], np.uint64)


def _register(type, number):
    return f"%p{number}" if type == "pred" else f"%r{max(16, 8 * DTYPES[type].itemsize)}_{number}"


def _application(mnemonic, types):
    """PTX that leaves the result in %r64_8, and any second result or carry in %r64_9."""
    shape, lines = form(mnemonic), []
    sources = [_register(type, n) for n, type in enumerate(shape.sources)]
    for n, type in enumerate([*shape.sources, *["pred"] * shape.carry_in]):
        address = f"[%in+{8 * THREADS * (4 * types.index(type) + n)}]"
        if type == "pred":
            lines.append(f"ld.global.u32 %r32_7, {address}; setp.ne.u32 %p{n}, %r32_7, 0;")
        else:
            lines.append(f"ld.global.b{max(16, 8 * DTYPES[type].itemsize)} {sources[n]}, {address};")
    if shape.carry_in:
        lines.append("add.cc.u32 %r32_7, %r32_7, -1;")
    if mnemonic == "lop3.b32":
        sources[3] = "0x6a"
    if mnemonic == "fns.b32":
        lines.append("and.b32 %r32_1, %r32_1, 31; rem.s32 %r32_2, %r32_2, 9;")
    two = len(shape.results) > 1
    result = _register(shape.results[0], 8)
    lines.append(f"mov.b64 %r64_9, 0; {mnemonic} {result}{'|%p9' * two}, {', '.join(sources)};")
    if shape.carry_out:
        lines.append("addc.u32 %r32_9, 0, 0; cvt.u64.u32 %r64_9, %r32_9;")
    if two:
        lines.append("selp.b64 %r64_9, 1, 0, %p9;")
    if result == "%p8":
        lines.append("selp.b64 %r64_8, 1, 0, %p8;")
    elif result != "%r64_8":
        lines.append(f"cvt.u64.u{result[2:4]} %r64_8, {result};")
    return "\n".join(lines)


def _types(family):
    return sorted({"pred", *(type for mnemonic in mnemonics(family) for type in form(mnemonic).sources)})


def text(family):
    types = _types(family)
    body = "\n".join(
        f"{_application(mnemonic, types)}\nst.global.v2.b64 [%out+{16 * THREADS * row}], {{%r64_8, %r64_9}};"
        for row, mnemonic in enumerate(mnemonics(family))
    )
    return f""".version 8.1
.target sm_90
.address_size 64
.visible .entry k(.param .u64 inputs, .param .u64 outputs) {{
.reg .b16 %r16_<10>; .reg .b32 %r32_<10>; .reg .b64 %r64_<10>, %in, %out; .reg .pred %p<10>;
mov.u32 %r32_0, %ctaid.x; mov.u32 %r32_1, %tid.x; mad.lo.u32 %r32_0, %r32_0, 256, %r32_1;
ld.param.u64 %in, [inputs]; mad.wide.u32 %in, %r32_0, 8, %in;
ld.param.u64 %out, [outputs]; mad.wide.u32 %out, %r32_0, 16, %out;
{body}
ret;
}}"""


def results(family, on):
    """By mnemonic, thread, and first or second result."""
    out = np.zeros((len(mnemonics(family)), THREADS, 2), np.uint64)
    given = np.stack([inputs(type) for type in _types(family)])
    launch(text(family), given, out, on=on, grid=THREADS // 256, block=256)
    return out


def as_floats(bits, type):
    """A column of bits as f64, with a column for each half of a packed type."""
    element = {"tf32": "f32"}.get(type, type.removesuffix("x2"))
    whole = bits.astype(f"u{DTYPES[type].itemsize}")
    with np.errstate(invalid="ignore"):
        return widen(whole.view(DTYPES[element]), element).reshape(len(bits), -1)


def comparable(mnemonic, out):
    """One mnemonic's results without what the ISA leaves open, which is the bits of a NaN."""
    type = form(mnemonic).results[0]
    if type not in (*FLOATS, "tf32"):
        return out
    numbers = as_floats(out[:, 0], type)
    return np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)


def describe(mnemonic, differs, ours, theirs):
    """The first few threads at which two executors differ."""
    shown = []
    for thread in np.flatnonzero(differs)[:3]:
        operands = ", ".join(f"{inputs(type)[n, thread]:#x}" for n, type in enumerate(form(mnemonic).sources))
        outcomes = ("|".join(f"{bits:#x}" for bits in out[thread]) for out in (ours, theirs))
        shown.append("({}) gives {} on the CPU, {} on the GPU".format(operands, *outcomes))
    return f"{mnemonic} differs at {np.count_nonzero(differs)} threads: " + "; ".join(shown)
