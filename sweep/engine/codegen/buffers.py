"""Traffic between a kernel's variables and the caller's arrays. Each lane has its own position."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sweep.engine.codegen.code import Code
from sweep.engine.codegen.memory import Array, Place
from sweep.expressions import Expr, Operand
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
        result = self.code.memory.variable(scratch=True)
        function.store(result, gathered)
        return result

    def read(self, position: Operand, variables: Array) -> None:
        for outside, inside in self._pairs(position, variables):
            self._copy(outside, inside)

    def write(self, position: Operand, variables: Array) -> None:
        for outside, inside in self._pairs(position, variables):
            self._copy(inside, outside)

    def take_a_number(self, variable: Expr) -> None:
        """Give each active lane the next value of the int64 counter that this buffer holds."""
        function = self.code.function
        with self._active_lanes() as lane:
            taken = function.instruction(f"atomicrmw add ptr {self.address()}, i64 1 monotonic")
            number = function.instruction(f"sitofp i64 {taken} to double")
            inside = self._element(self.code.memory.places[variable], lane)
            function.lines.append(f"store double {number}, ptr {inside}")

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

    def _pairs(self, position: Operand, variables: Array) -> Iterator[tuple[str, str]]:
        """The addresses, in the buffer and in the workspace, of each number to copy."""
        if not variables.size:
            return
        code, function = self.code, self.code.function
        positions = code.memory.variable(scratch=True)
        code.set(positions, as_expr(position))
        with self._active_lanes() as lane:
            start = function.instruction(
                f"load double, ptr {self._element(code.memory.places[positions], lane)}"
            )
            start = function.instruction(f"fptosi double {start} to i64")
            start = function.instruction(f"getelementptr double, ptr {self.address()}, i64 {start}")
            is_short = variables.size <= LONGEST_UNROLLED_COPY
            for step in range(variables.size) if is_short else code.counting(variables.size):
                outside = function.instruction(
                    f"getelementptr double, ptr {start}, i64 {function.whole(step)}"
                )
                yield outside, self._element(variables.place.moved(step, 1), lane)

    def _copy(self, source: str, destination: str) -> None:
        number = self.code.function.instruction(f"load double, ptr {source}")
        self.code.function.lines.append(f"store double {number}, ptr {destination}")

    def _element(self, place: Place, lane: str) -> str:
        function = self.code.function
        function.loaded.add(place)
        return function.instruction(f"getelementptr double, ptr {function.address(place)}, i64 {lane}")

    @contextmanager
    def _active_lanes(self) -> Iterator[str]:
        """Run the body for each active lane in turn. Copying so is faster than gather and scatter."""
        function = self.code.function
        if self.code.width == 1:
            yield "0"
        else:
            left, body, end = self.code.memory.index(), function.label(), function.label()
            bits = function.lane_bits(function.active)
            function.store_whole(left, function.instruction(f"zext i{self.code.width} {bits} to i64"))
            function.lines += [f"br label %{body}", f"{body}:"]
            lanes = function.whole(left)
            yield function.instruction(f"call i64 @llvm.cttz.i64(i64 {lanes}, i1 true)")
            lanes = function.instruction(f"and i64 {lanes}, {function.instruction(f'sub i64 {lanes}, 1')}")
            function.store_whole(left, lanes)
            more = function.instruction(f"icmp ne i64 {lanes}, 0")
            function.lines += [f"br i1 {more}, label %{body}, label %{end}", f"{end}:"]
        function.forget()
