"""PTX as a tree: text in and out, control flow, liveness and metrics."""

from ptxlab.ptx.errors import Error, ParseError
from ptxlab.ptx.flow.body import Body
from ptxlab.ptx.metrics import ModuleMetrics, function_metrics
from ptxlab.ptx.reading import parse, read
from ptxlab.ptx.syntax.operands import Address, Apply, Group, Name, Number, Operand, Operation
from ptxlab.ptx.syntax.parser import parse_statements
from ptxlab.ptx.syntax.tree import (
    Block,
    Comment,
    Directive,
    Function,
    Instruction,
    Label,
    Module,
    Section,
    Statement,
    Targets,
    Variable,
    parameter_offsets,
)

__all__ = [
    "Address", "Apply", "Block", "Body", "Comment", "Directive", "Error", "Function", "Group", "Instruction",
    "Label", "Module", "ModuleMetrics", "Name", "Number", "Operand", "Operation", "ParseError", "Section",
    "Statement", "Targets", "Variable", "function_metrics", "parameter_offsets", "parse", "parse_statements",
    "read",
]  # fmt: skip
