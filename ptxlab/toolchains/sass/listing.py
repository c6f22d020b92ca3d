"""SASS listings and counts over them.

nvdisasm spends most of its time starting, so a batch of kernels is laid end to end and disassembled as one
raw binary. Each listing then gets labels of its own in place of addresses, so it reads the same in any batch.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ptxlab.errors import CompileError
from ptxlab.figures import SassMetrics
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass.cubin import INSTRUCTION_BYTES, KernelCode

_OPCODES = {
    "sass_ldc": "LDC",  # ULDC and LDCU load once for a whole warp, like an operand in a constant bank
    "sass_ldl": "LDL",
    "sass_stl": "STL",
    "sass_generic": "LD ST ATOM",
    "sass_global": "LDG STG ATOMG RED REDG LDGSTS",
    "sass_shared": "LDS STS ATOMS LDSM STSM",
    "sass_branches": "BRA BRX BRXU JMP JMX JMXU",
    "sass_calls": "CALL",
}
_COLUMN_OF = {opcode: column for column, opcodes in _OPCODES.items() for opcode in opcodes.split()}

_LINE = re.compile(r"/\*([0-9a-f]+)\*/ ++([^;\n]*+);")
_GUARD = r"(?:@!?\w+ )?"
# The instructions whose last operand is a place in the code, which nvdisasm prints as an address.
_TARGET = re.compile(
    rf"({_GUARD}(?:BRA|BSSY|CALL\.REL|RET\.REL|LEPC|WARPSYNC\.COLLECTIVE)\b.* )(0x[0-9a-f]+)"
)
_BLANK_CALL = re.compile(rf"({_GUARD}CALL\.ABS\S* )0x0")
_OPCODE = re.compile(rf"^[ \t]+{_GUARD}([A-Z][A-Z0-9_]*)", re.MULTILINE)
_LAST_LOOP = re.compile(r"^(\S+):\n\s+BRA \1;\s*\Z", re.MULTILINE)
_ENTRY = "entry"


def of_code(batch: Sequence[KernelCode], arch: str) -> list[str]:
    """The listing of each kernel with its callees, from one run of nvdisasm."""
    texts = list(dict.fromkeys(code.text for code in batch))
    if not texts:
        return []
    with tools.scratch() as folder:
        binary = folder / "batch.bin"
        binary.write_bytes(b"".join(texts))
        # A family target such as sm_100f has the encodings of its first member.
        machine = arch.replace("sm_", "SM").removesuffix("f")
        output = tools.run([tools.find("nvdisasm"), "--binary", machine, binary]).stdout
    decoded = {int(address, 16): " ".join(text.split()) for address, text in _LINE.findall(output)}
    starts, end = {}, 0
    for text in texts:
        starts[text] = end
        end += len(text)
    if len(decoded) * INSTRUCTION_BYTES != end:
        raise CompileError(f"nvdisasm decoded {len(decoded)} of {end // INSTRUCTION_BYTES} instructions")
    return [_listing(code, decoded, starts[code.text]) for code in batch]


def _listing(code: KernelCode, decoded: dict[int, str], start: int) -> str:
    instructions = [decoded[at] for at in range(start, start + len(code.text), INSTRUCTION_BYTES)]
    for offset, callee in code.calls:
        index = offset // INSTRUCTION_BYTES
        if blank := _BLANK_CALL.fullmatch(instructions[index]):
            instructions[index] = blank[1] + callee
    while instructions and instructions[-1] == "NOP":
        instructions.pop()
    jumps = {
        index: (match[1], (int(match[2], 16) - start) // INSTRUCTION_BYTES)
        for index, instruction in enumerate(instructions)
        if (match := _TARGET.fullmatch(instruction))
    }
    labels = {0: _ENTRY} | {offset // INSTRUCTION_BYTES: name for offset, name in code.callees}
    unnamed = sorted({target for _, target in jumps.values()} - labels.keys())
    labels |= {target: f".L{number}" for number, target in enumerate(unnamed)}
    lines = []
    for index, instruction in enumerate(instructions):
        if index in labels:
            lines.append(f"{labels[index]}:")
        if index in jumps:
            instruction = jumps[index][0] + labels[jumps[index][1]]
        lines.append(f"\t{instruction};")
    return "\n".join(lines) + "\n"


def metrics(listing: str) -> SassMetrics:
    """The counts of a listing from `of_code`.

    ptxas closes every kernel with a branch to itself that is never reached. It is part of the code's size
    and is not counted among the branches.
    """
    opcodes = _OPCODE.findall(listing)
    counts = Counter(_COLUMN_OF.get(opcode) for opcode in opcodes)
    counts["sass_branches"] -= bool(_LAST_LOOP.search(listing))
    return SassMetrics(len(opcodes), **{column: counts[column] for column in _OPCODES})
