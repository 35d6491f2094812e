"""Prints the body of a loop as a C function on one block of elements.

Ops share one `MS_EACH` loop, in registers. Only a call of one of the library's array functions
ends it, and the values that cross the call wait in arrays of one block.
"""

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import kernel, ms
from . import scalars as c


def print_body(block: Block) -> str:
    """The statements that follow `MS_BODY(name)`, in braces."""
    return _Body(block).text()


class _Body:
    def __init__(self, block: Block) -> None:
        self.block = block
        self.lines: list[str] = []
        self.loop: list[str] = []
        self.names: dict[SSAValue, str] = {}
        self.in_loop: dict[SSAValue, None] = {}
        """The values that the open loop has a variable for."""
        self.loads: dict[SSAValue, str] = {}
        """How any loop gets a value that an earlier one, or none, computed."""
        self.printed: set[Operation] = set()

    def text(self) -> str:
        for index, argument in enumerate(self.block.args):
            if argument.uses:
                dtype = ms.dtype_of(argument)
                self.lines.append(f"const {c.stored_type(dtype)} *in{index} = in[{index}];")
                self.loads[argument] = c.loaded(f"in{index}[i]", dtype)
        for op in self.block.ops:
            self._print(op)
            self.printed.add(op)
        self._close_loop()
        statements = "".join(f"  {line}\n" for line in self.lines)
        return f"{{\n{statements}}}\n"

    def _print(self, op: Operation) -> None:
        if isinstance(op, ms.ConstantOp):
            self.loads[op.result] = c.literal(op.array().item(), ms.dtype_of(op.result))
        elif isinstance(op, kernel.YieldOp):
            for index, result in enumerate(op.values):
                dtype = ms.dtype_of(result)
                value = c.stored(self._use(result), dtype)
                out = f"((ms_wide *)out + {index} * MS_BLOCK)" if index else "out"
                self.loop.append(f"(({c.stored_type(dtype)} *){out})[i] = {value};")
        elif isinstance(op, ms.ElementwiseOp):
            dtype, operands = ms.dtype_of(op.result), [self._use(x) for x in op.operands]
            if function := c.array_function(op):
                array = self._keep(op.result, operands[0])
                self.loads[op.result] = c.rounded(f"{array}[i]", dtype)
                self.printed.add(op)
                self._close_loop()
                self.lines.append(f"{function}({array}, {array}, MS_BLOCK);")
            else:
                self._define(op.result, c.rounded(c.expression(op, operands), dtype))

    def _name(self, value: SSAValue) -> str:
        return self.names.setdefault(value, f"v{len(self.names)}")

    def _define(self, value: SSAValue, text: str) -> None:
        self.loop.append(f"{c.computed_type(ms.dtype_of(value))} {self._name(value)} = {text};")
        self.in_loop[value] = None

    def _use(self, value: SSAValue) -> str:
        if value not in self.in_loop:
            self._define(value, self.loads[value])
        return self._name(value)

    def _keep(self, value: SSAValue, variable: str) -> str:
        """Stores a variable of the open loop in the array of `value`."""
        array = f"{self._name(value)}s"
        self.lines.append(f"{c.computed_type(ms.dtype_of(value))} {array}[MS_BLOCK];")
        self.loop.append(f"{array}[i] = {variable};")
        return array

    def _close_loop(self) -> None:
        for value in self.in_loop:
            is_needed = any(use.operation not in self.printed for use in value.uses)
            if is_needed and value not in self.loads:
                self.loads[value] = f"{self._keep(value, self._name(value))}[i]"
        self.lines += ["MS_EACH(i) {", *(f"  {line}" for line in self.loop), "}"]
        self.loop, self.in_loop = [], {}
