"""Traffic between a kernel's variables and the caller's arrays. Each lane has its own position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweep.engine.codegen.code import Code
from sweep.engine.codegen.memory import Array
from sweep.expressions import ONE, Expr, Operand
from sweep.expressions.graph import as_expr

LONGEST_UNROLLED_COPY = 64


@dataclass(frozen=True)
class Buffer:
    """One of the arrays that a kernel is called with, by its number in the table of their addresses."""

    code: Code
    number: int

    def lookup(self, position: Expr) -> Expr:
        """One number for each active lane."""
        function, width = self.code.function, self.code.width
        offsets = function.instruction(
            f"fptosi {function.real} {function.number(position)} to <{width} x i32>"
        )
        pointers = function.instruction(
            f"getelementptr double, ptr {self.address()}, <{width} x i32> {offsets}"
        )
        gathered = function.instruction(
            f"call {function.real} @llvm.masked.gather.v{width}f64.v{width}p0(<{width} x ptr> {pointers},"
            f" i32 8, {function.mask} {function.active}, {function.real} zeroinitializer)"
        )
        return self.code.named(gathered)

    def read(self, position: Operand, variables: Array) -> None:
        for outside, inside in self._pairs(position, variables):
            self._copy(outside, inside)

    def write(self, position: Operand, variables: Array) -> None:
        for outside, inside in self._pairs(position, variables):
            self._copy(inside, outside)

    def window(self, position: Expr) -> Expr:
        """Within `lane_by_lane`: as many adjacent numbers as the vector holds."""
        function, start = self.code.function, self._address_of(position)
        return self.code.named(function.instruction(f"load {function.real}, ptr {start}, align 8"))

    def write_windows(self, position: Expr, stride: Expr, formulas: Sequence[Expr], where: Expr) -> None:
        """Within `lane_by_lane`: each formula's vector as adjacent numbers, a stride after the last."""
        code, function = self.code, self.code.function
        for first in range(0, len(formulas), LONGEST_UNROLLED_COPY):
            numbers = [
                function.number(formula) for formula in formulas[first : first + LONGEST_UNROLLED_COPY]
            ]
            # A branch ends LLVM's block, whose time to compile grows as the square of its stores.
            with code.when(where if first else ONE):
                target, step = self._address_of(position + first * stride), self._whole(stride)
                for number in numbers:
                    function.lines.append(
                        f"call void @llvm.masked.store.v{code.width}f64.p0({function.real} {number},"
                        f" ptr {target}, i32 8, {function.mask} {function.truth(where)})"
                    )
                    target = function.instruction(f"getelementptr double, ptr {target}, i64 {step}")

    def take_a_number(self, variable: Expr) -> None:
        """Give each active lane the next value of the int64 counter that this buffer holds."""
        function = self.code.function
        with self.code.lane_by_lane():
            taken = function.instruction(f"atomicrmw add ptr {self.address()}, i64 1 monotonic")
            function.store(variable, function.spread(function.instruction(f"sitofp i64 {taken} to double")))

    def call(self, *arguments: "Buffer | Array") -> None:
        """Call the C function at this buffer's address, with pointers for arguments. For one lane only."""
        function, pointers = self.code.function, []
        for argument in arguments:
            if isinstance(argument, Array):
                function.indexed.add(argument.place.allocation)
            address = function.address(argument.place) if isinstance(argument, Array) else argument.address()
            pointers.append(f"ptr {address}")
        function.lines.append(f"call void {self.address()}({', '.join(pointers)})")
        function.forget()

    def address(self) -> str:
        entry = self.code.function.instruction(f"getelementptr ptr, ptr %buffers, i64 {self.number}")
        return self.code.function.instruction(f"load ptr, ptr {entry}")

    def _address_of(self, position: Operand) -> str:
        return self.code.function.instruction(
            f"getelementptr double, ptr {self.address()}, i64 {self._whole(position)}"
        )

    def _whole(self, number: Operand) -> str:
        function = self.code.function
        return function.instruction(
            f"fptosi double {function.first_of(function.number(as_expr(number)))} to i64"
        )

    def _pairs(self, position: Operand, variables: Array) -> Iterator[tuple[str, str]]:
        """The addresses, in the buffer and in the workspace, of each number to copy.

        Copying lane by lane is faster than gather and scatter.
        """
        if not variables.size:
            return
        code, function = self.code, self.code.function
        with code.lane_by_lane():
            start = self._address_of(position)
            is_short = variables.size <= LONGEST_UNROLLED_COPY
            for step in range(variables.size) if is_short else code.counting(variables.size):
                function.loaded.add(place := variables.place.moved(step, 1))
                outside = function.instruction(
                    f"getelementptr double, ptr {start}, i64 {function.whole(step)}"
                )
                yield outside, function.element(place)
        function.forget()

    def _copy(self, source: str, destination: str) -> None:
        number = self.code.function.instruction(f"load double, ptr {source}")
        self.code.function.lines.append(f"store double {number}, ptr {destination}")
