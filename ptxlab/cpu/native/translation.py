"""From annotated Python functions to LLVM IR.

The subset has 64-bit integers that wrap, floats, records and words; assignments, `if`, `while`, and `for`
over `range`, `lanes`, `independent_lanes` or an enumerated constant, which is unrolled; and calls.
A variable keeps the type of its first value, and a module's names are constants. Unlike Python, `//` and
`%` round towards zero, a shift counts modulo 64, and `and` and `or` give 0 or 1. Anything else is refused.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from types import FunctionType
from typing import get_type_hints

from ptxlab.cpu.native.primitives import DECLARATIONS, Primitive, independent_lanes, lanes
from ptxlab.cpu.native.records import Pointer, Words, layout, size_of

_VECTOR = 32
_METADATA = """
!0 = distinct !{}
!1 = distinct !{!1, !{!"llvm.loop.parallel_accesses", !0}}
"""
_ON_INTEGERS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "sdiv", ast.Mod: "srem"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl", ast.RShift: "ashr"},
    **{ast.Eq: "icmp eq", ast.NotEq: "icmp ne", ast.Lt: "icmp slt", ast.LtE: "icmp sle"},
    **{ast.Gt: "icmp sgt", ast.GtE: "icmp sge"},
}
_ON_FLOATS: dict[type, str] = {
    **{ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"},
    **{ast.Eq: "fcmp oeq", ast.NotEq: "fcmp une", ast.Lt: "fcmp olt", ast.LtE: "fcmp ole"},
    **{ast.Gt: "fcmp ogt", ast.GtE: "fcmp oge"},
}


@dataclass(frozen=True)
class _Value:
    text: str
    type: type = int

    def __str__(self) -> str:
        return f"{_spelt(self.type)} {self.text}"


def _spelt(kind: type) -> str:
    return "double" if kind is float else "i64"


def _number(value: object) -> _Value:
    if isinstance(value, float):
        return _Value(f"0x{struct.pack('>d', value).hex()}", float)
    if not isinstance(value, int):
        raise TypeError(f"{value!r} is not a number")
    return _Value(str((value + 2**63) % 2**64 - 2**63))


@cache
def _definitions(file: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(Path(file).read_bytes())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def translate(entries: Sequence[Callable[..., object]]) -> str:
    """A module that exports some functions under their own names, with all that they call."""
    symbols: dict[object, str] = {entry: entry.__name__ for entry in entries}
    texts: list[str] = []
    while len(texts) < len(symbols):
        callee, symbol = list(symbols.items())[len(texts)]
        if isinstance(callee, Primitive):
            texts.append(_primitive(callee, symbol))
        else:
            assert isinstance(callee, FunctionType)
            texts.append(_Function(callee, symbols).text("" if callee in entries else "internal"))
    return DECLARATIONS + "\n".join(texts) + _METADATA


def _primitive(primitive: Primitive[int], symbol: str) -> str:
    parameters = ", ".join(
        f"{_spelt(kind)} %{n}" for kind, n in zip(primitive.parameters, "abc", strict=False)
    )
    result, steps = _spelt(primitive.result), primitive.steps.replace(";", "\n")
    given = "%r" if "%r =" in steps else "0"
    return (
        f"define internal {result} @{symbol}({parameters}) alwaysinline {{\n{steps}\nret {result} {given}\n}}"
    )


class _Function:
    def __init__(self, function: FunctionType, symbols: dict[object, str]) -> None:
        self.function, self.symbols, self.hints = function, symbols, get_type_hints(function)
        self.constants: dict[str, object] = vars(builtins) | function.__globals__
        self.variables: dict[str, type] = {}
        self.lines: list[str] = []
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` lead
        self.numbers = count()

    def text(self, linkage: str) -> str:
        tree = _definitions(inspect.getfile(self.function))[self.function.__name__]
        parameters = {a.arg: _Value(f"%given.{a.arg}", self.hints[a.arg]) for a in tree.args.args}
        for name, value in parameters.items():
            self.put(name, value)
        self.body(tree.body[1:] if ast.get_docstring(tree) else tree.body)
        result = _spelt(self.hints["return"])
        head = (
            f"{linkage} {result} @{self.symbols[self.function]}({', '.join(map(str, parameters.values()))})"
        )
        slots = [f"%{name}.slot = alloca {_spelt(kind)}" for name, kind in self.variables.items()]
        return "\n".join(
            [f"define {head} nounwind {{", *slots, *self.lines, f"ret {result} zeroinitializer\n}}"]
        )

    def fresh(self) -> str:
        return f"n.{next(self.numbers)}"

    def emit(self, instruction: str, kind: type = int) -> _Value:
        self.lines.append(f"%{(name := self.fresh())} = {instruction}")
        return _Value(f"%{name}", kind)

    def jump(self, target: str, then: str | None = None) -> None:
        """End a block, and begin the one called `then`."""
        self.lines += [f"br label %{target}", f"{then or self.fresh()}:"]

    def get(self, name: str) -> _Value:
        return self.emit(f"load {_spelt(self.variables[name])}, ptr %{name}.slot", self.variables[name])

    def put(self, name: str, value: _Value) -> None:
        if _spelt(self.variables.setdefault(name, value.type)) != _spelt(value.type):
            raise TypeError(f"{name} changes its type")
        self.lines.append(f"store {value}, ptr %{name}.slot")

    def unless(self, condition: _Value, target: str) -> None:
        """Go to `target` if a value is zero, and otherwise go on."""
        flag, rest = self.emit(f"icmp ne {condition}, 0"), self.fresh()
        self.lines += [f"br i1 {flag.text}, label %{rest}, label %{target}", f"{rest}:"]

    def body(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self.statement(statement)
            except (TypeError, KeyError, AttributeError) as error:
                where = f"{inspect.getfile(self.function)}:{statement.lineno}"
                raise SyntaxError(f"{where} cannot be compiled: {error!r}") from error

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(sources)):
                for target, value in zip(targets, list(map(self.value, sources)), strict=True):
                    self.assign(target, value)
            case ast.Assign(targets, source):
                value = self.value(source)
                for target in targets:
                    self.assign(target, value)
            case ast.AugAssign(target, operator, source):
                self.assign(target, self.binary(type(operator), self.value(target), self.value(source)))
            case ast.Expr(source):
                self.value(source)
            case ast.Return(result):
                self.lines += [f"ret {self.value(result) if result else _number(0)}", f"{self.fresh()}:"]
            case ast.If(test, then, otherwise):
                other, end = self.fresh(), self.fresh()
                self.unless(self.value(test), other)
                self.body(then)
                self.jump(end, other)
                self.body(otherwise)
                self.jump(end, end)
            case ast.While(test, inside, []):
                with self.loop(inside) as end:
                    self.unless(self.value(test), end)
            case ast.For(target, ast.Call(over, arguments, []), inside, []):
                self.counted_loop(target, self.constant(over), arguments, inside)
            case ast.Continue():
                self.jump(self.loops[-1][0])
            case ast.Break():
                self.jump(self.loops[-1][1])
            case _:
                raise TypeError(ast.unparse(node))

    @contextmanager
    def loop(self, inside: list[ast.stmt]) -> Iterator[str]:
        """What the caller emits begins each lap. It is given the label of the loop's end."""
        head, end = self.fresh(), self.fresh()
        self.jump(head, head)
        yield end
        self.loops.append((head, end))
        self.body(inside)
        self.loops.pop()
        self.jump(head, end)

    def counted_loop(
        self, target: ast.expr, over: object, arguments: list[ast.expr], inside: list[ast.stmt]
    ) -> None:
        state = self.fresh()
        if over is enumerate and isinstance(items := self.constant(arguments[0]), tuple):
            for pair in enumerate(items):
                self.constants.update(zip(ast.unparse(target).strip("()").split(", "), pair, strict=True))
                self.body(inside)
        elif over is independent_lanes:
            self.vector_loop(target, arguments[0], inside)
        elif over is lanes:
            self.put(state, self.value(arguments[0]))
            with self.loop(inside) as end:
                self.unless(left := self.get(state), end)
                self.assign(target, self.emit(f"call i64 @llvm.cttz.i64({left}, i1 1)"))
                self.put(state, self.binary(ast.BitAnd, left, self.binary(ast.Sub, left, _number(1))))
        elif over is range and len(arguments) <= 2:
            first, stop = [_number(0), *map(self.value, arguments)][-2:]
            self.put(state, first)
            with self.loop(inside) as end:
                self.unless(self.binary(ast.Lt, index := self.get(state), stop), end)
                self.assign(target, index)
                self.put(state, self.binary(ast.Add, index, _number(1)))
        else:
            raise TypeError(f"a loop over {over}")

    def vector_loop(self, target: ast.expr, mask: ast.expr, inside: list[ast.stmt]) -> None:
        """Two loops, of which the first is for a full mask and tells LLVM that its laps are independent."""
        other, end, start = self.fresh(), self.fresh(), len(self.lines)
        self.unless(self.binary(ast.Eq, self.value(mask), _number(2**_VECTOR - 1)), other)
        self.counted_loop(target, range, [ast.Constant(_VECTOR)], inside)
        for at in range(start, len(self.lines)):
            if re.search(r"\b(load|store) ", self.lines[at]):
                self.lines[at] += ", !llvm.access.group !0"
        self.lines[-2] += ", !llvm.loop !1"
        self.jump(end, other)
        self.counted_loop(target, lanes, [mask], inside)
        self.jump(end, end)

    def assign(self, target: ast.expr, value: _Value) -> None:
        if isinstance(target, ast.Name):
            self.put(target.id, value)
        else:
            self.lines.append(f"store i64 {value.text}, ptr {self.place(target)[0].text}")

    def pointer(self, base: _Value, index: _Value, kind: type = int) -> _Value:
        start = self.emit(f"inttoptr {base} to ptr")
        return self.emit(f"getelementptr inbounds i64, ptr {start.text}, {index}", kind)

    def place(self, node: ast.expr) -> tuple[_Value, bool]:
        """A pointer to a field or a word, typed as what is there, and whether that lies in place."""
        match node:
            case ast.Attribute(owner, name):
                base = self.value(owner)
                field = layout(base.type)[name]
                return self.pointer(base, _number(field.index), field.type), field.in_place
            case ast.Subscript(owner, index) if (base := self.value(owner)).type is Words:
                return self.pointer(base, self.value(index)), False
        raise TypeError(ast.unparse(node))

    def constant(self, node: ast.expr) -> object:
        """The object that a name of the module means, or None for anything that is computed."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name not in self.variables:
                return self.constants[name]
            case ast.Attribute(owner, name) if (found := self.constant(owner)) is not None:
                return getattr(found, name)
        return None

    def binary(self, operator: type, left: _Value, right: _Value) -> _Value:
        kind = float if left.type is float else int
        if (right.type is float) != (kind is float):
            raise TypeError("an operator mixes a float and an integer")
        if operator in (ast.LShift, ast.RShift):
            right = self.emit(f"and {right}, 63")
        opcode = (_ON_FLOATS if kind is float else _ON_INTEGERS)[operator]
        result = self.emit(f"{opcode} {left}, {right.text}", kind)
        return self.emit(f"zext i1 {result.text} to i64") if "cmp" in opcode else result

    def value(self, node: ast.expr) -> _Value:
        if (known := self.constant(node)) is not None:
            return _number(known)
        match node:
            case ast.Name(name):
                return self.get(name)
            case ast.Attribute(owner, "address"):
                return _Value(self.value(owner).text)
            case ast.Attribute() | ast.Subscript():
                at, in_place = self.place(node)
                step = f"ptrtoint ptr {at.text} to i64" if in_place else f"load i64, ptr {at.text}"
                return self.emit(step, at.type)
            case ast.BinOp(left, operator, right):
                return self.binary(type(operator), self.value(left), self.value(right))
            case ast.Compare(left, [operator], [right]):
                return self.binary(type(operator), self.value(left), self.value(right))
            case ast.Compare(first, operators, rest):
                pairs = zip(operators, pairwise([first, *rest]), strict=True)
                return self.value(ast.BoolOp(ast.And(), [ast.Compare(a, [o], [b]) for o, (a, b) in pairs]))
            case ast.UnaryOp(ast.Not(), operand):
                return self.binary(ast.Eq, self.value(operand), _number(0))
            case ast.UnaryOp(ast.Invert(), operand):
                return self.binary(ast.BitXor, self.value(operand), _number(-1))
            case ast.UnaryOp(ast.USub(), operand):
                value = self.value(operand)
                return self.emit(
                    f"fneg {value}" if value.type is float else f"sub i64 0, {value.text}", value.type
                )
            case ast.BoolOp(_, [only]):
                return self.binary(ast.NotEq, self.value(only), _number(0))
            case ast.BoolOp(ast.And() as both, [first, *rest]):
                return self.value(ast.IfExp(first, ast.BoolOp(both, rest), ast.Constant(0)))
            case ast.BoolOp(either, [first, *rest]):
                return self.value(ast.IfExp(first, ast.Constant(1), ast.BoolOp(either, rest)))
            case ast.IfExp(test, then, otherwise):
                result, other, end = self.fresh(), self.fresh(), self.fresh()
                self.unless(self.value(test), other)
                self.put(result, self.value(then))
                self.jump(end, other)
                self.put(result, self.value(otherwise))
                self.jump(end, end)
                return self.get(result)
            case ast.Call(ast.Attribute(owner, "after"), [places], []):
                row = self.value(owner)
                offset = self.binary(ast.Mult, self.value(places), _number(size_of(row.type)))
                return self.emit(f"add {row}, {offset.text}", row.type)
            case ast.Call(callee, arguments, []):
                return self.call(self.constant(callee), arguments)
        raise TypeError(ast.unparse(node))

    def call(self, callee: object, arguments: list[ast.expr]) -> _Value:
        if callee is size_of:
            record = self.constant(arguments[0])
            assert isinstance(record, type)
            return _number(size_of(record))
        values = list(map(self.value, arguments))
        if isinstance(callee, type) and issubclass(callee, Pointer):
            return _Value(values[0].text, callee)
        if callee is float:
            return self.emit(f"sitofp {values[0]} to double", float)
        if callee in (min, max):
            left, right = values
            flag = self.emit(f"icmp {'slt' if callee is min else 'sgt'} {left}, {right.text}")
            return self.emit(f"select i1 {flag.text}, {left}, {right}")
        if isinstance(callee, Primitive):
            name, parameters, result = "primitive", list(callee.parameters), callee.result
        elif isinstance(callee, FunctionType):
            name, (*parameters, result) = callee.__name__, get_type_hints(callee).values()
        else:
            raise TypeError(f"a call of {callee}")
        if list(map(_spelt, parameters)) != [_spelt(value.type) for value in values]:
            raise TypeError(f"the arguments do not fit {name}")
        symbol = self.symbols.setdefault(callee, f"{name}.{len(self.symbols)}")
        return self.emit(f"call {_spelt(result)} @{symbol}({', '.join(map(str, values))})", result)
