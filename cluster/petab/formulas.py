"""The library's SymPy expressions as text, which both a study and libSBML read."""

from typing import Any

from sympy.printing.str import StrPrinter


class _Printer(StrPrinter):
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Function(self, call: Any) -> str:
        name = type(call).__name__.lower()
        # To libSBML, log has base 10.
        return f"{'ln' if name == 'log' else name}({self.stringify(call.args, ', ')})"

    _print_Min = _print_Max = _print_And = _print_Or = _print_Not = _print_Function

    def _print_Relational(self, comparison: Any) -> str:
        return f"(({self._print(comparison.lhs)}) {comparison.rel_op} ({self._print(comparison.rhs)}))"

    def _print_Piecewise(self, choice: Any) -> str:
        parts = [part for pair in choice.args for part in pair]
        return f"piecewise({self.stringify(parts, ', ')})"

    def _print_BooleanTrue(self, _: Any) -> str:
        return "true"


def as_text(formula: Any) -> str:
    return _Printer().doprint(formula).replace("**", "^")


def as_entry(formula: Any) -> float | str:
    return float(formula) if formula.is_number else as_text(formula)


def names_of(formula: Any) -> set[str]:
    return {symbol.name for symbol in formula.free_symbols}
