"""What an instruction does, in a few words or as a line of C."""

from collections.abc import Callable

from ptxlab.diagnose.explain.glossary import OPCODES, SPECIAL_REGISTERS
from ptxlab.ptx import Group, Instruction, Name, Number, Operand, isa

# In a form, {0} is the first operand. A form is used only where it has a place for every operand.
_FORMS = {
    "add": "{0} = {1} + {2}", "sub": "{0} = {1} - {2}", "mul": "{0} = {1} * {2}", "div": "{0} = {1} / {2}",
    "rem": "{0} = {1} % {2}", "mad": "{0} = {1} * {2} + {3}", "fma": "{0} = {1} * {2} + {3}",
    "and": "{0} = {1} & {2}", "or": "{0} = {1} | {2}", "xor": "{0} = {1} ^ {2}", "not": "{0} = ~{1}",
    "shl": "{0} = {1} << {2}", "shr": "{0} = {1} >> {2}", "neg": "{0} = -{1}", "rcp": "{0} = 1 / {1}",
    "selp": "{0} = {3} ? {1} : {2}", "slct": "{0} = {3} >= 0 ? {1} : {2}", "mov": "{0} = {1}",
    "min": "{0} = min({1}, {2})", "max": "{0} = max({1}, {2})", "abs": "{0} = abs({1})",
    "sqrt": "{0} = sqrt({1})", "rsqrt": "{0} = 1 / sqrt({1})", "ex2": "{0} = exp2({1})",
    "lg2": "{0} = log2({1})", "sin": "{0} = sin({1})", "cos": "{0} = cos({1})", "bra": "goto {0}",
}  # fmt: skip
_REMARKS = {
    "wide": "widened", "hi": "high half of the product", "approx": "approximately", "sat": "saturated",
    "cc": "setting the carry",
}  # fmt: skip
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIGNS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_JOINS = {"and": "&&", "or": "||", "xor": "^"}


def gloss(instruction: Instruction, symbols: Callable[[str], bool] = lambda name: False) -> str:
    """`symbols` tells which names are variables or functions, whose address a `mov` takes."""
    shown = [_shown(operand) for operand in instruction.operands]
    special = _SPECIAL.get(instruction.opcode)
    text = (special and special(instruction, shown)) or _formula(instruction, shown, symbols)
    text = text or OPCODES.get(instruction.opcode, "an opcode that ptxlab does not know").partition(":")[0]
    return f"if {'not ' * instruction.negated}{instruction.guard}: {text}" if instruction.guard else text


def _shown(operand: Operand) -> str:
    if isinstance(operand, Number) and operand.text[:2].lower() in ("0f", "0d"):
        return repr(float(f"{operand.value:.{8 if operand.text[1] in 'fF' else 17}g}"))
    return str(operand)


def _formula(instruction: Instruction, shown: list[str], symbols: Callable[[str], bool]) -> str:
    form = _FORMS.get(instruction.opcode, "")
    if not form or form.count("{") != len(shown):
        return ""
    source = instruction.operands[-1]
    if instruction.opcode == "mov" and isinstance(source, Name):
        if source.name in SPECIAL_REGISTERS:
            return f"{shown[0]} = {SPECIAL_REGISTERS[source.name]}"
        if symbols(source.name):
            return f"{shown[0]} = address of {source}"
    if instruction.opcode == "mov" and any(isinstance(operand, Group) for operand in instruction.operands):
        return form.format(*shown) + (", packed" if isinstance(source, Group) else ", unpacked")
    return ", ".join([form.format(*shown), *(_REMARKS[m] for m in instruction.modifiers if m in _REMARKS)])


def _place(instruction: Instruction) -> str:
    space, size = isa.space(instruction), isa.width(instruction)
    where = {"generic": "a generic address", "param": "parameter space"}.get(space, f"{space} memory")
    if not size:
        return where
    direction = {"st": "to", "atom": "in", "red": "in"}.get(instruction.opcode, "from")
    return f"{size} byte{'s' * (size > 1)} {direction} {where}"


def _compare(instruction: Instruction, shown: list[str]) -> str:
    relation = instruction.modifiers[0] if instruction.modifiers else ""
    unordered = relation.endswith("u") and relation[:-1] in _SIGNS
    sign = _SIGNS.get(relation[:-1] if unordered else relation)
    join = next((_JOINS[modifier] for modifier in instruction.modifiers if modifier in _JOINS), None)
    if not sign or len(shown) != (4 if join else 3) or not isinstance(instruction.operands[0], Name):
        return ""
    test = f"{shown[1]} {sign} {shown[2]}" + (" or either is NaN" if unordered else "")
    return f"{shown[0]} = ({test})" + (f" {join} {shown[3]}" if join else "")


def _convert(instruction: Instruction, shown: list[str]) -> str:
    types = isa.types(instruction)
    if len(types) != 2 or len(shown) != 2:
        return ""
    whole = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
    value = next((f"{whole[m]}({shown[1]})" for m in instruction.modifiers if m in whole), shown[1])
    return f"{shown[0]} = {value}, from {types[1]} to {types[0]}"


def _convert_address(instruction: Instruction, shown: list[str]) -> str:
    kind = isa.space(instruction) if "to" in instruction.modifiers else "generic"
    return f"{shown[0]} = {shown[1]} as a {kind} address" if len(shown) == 2 else ""


def _call(instruction: Instruction, shown: list[str]) -> str:
    call = isa.Call.of(instruction)
    results = ", ".join(map(str, call.results))
    target = f"(*{call.target})" if call.prototype else call.target
    return (f"{results} = " if results else "") + f"{target}({', '.join(map(str, call.arguments))})"


_SPECIAL: dict[str, Callable[[Instruction, list[str]], str]] = {
    **dict.fromkeys(["ld", "ldu"], lambda instruction, _: f"load {_place(instruction)}"),
    **dict.fromkeys(["atom", "red"], lambda instruction, _: f"atomically update {_place(instruction)}"),
    "st": lambda instruction, _: f"store {_place(instruction)}",
    "setp": _compare,
    "cvt": _convert,
    "cvta": _convert_address,
    "call": _call,
}
