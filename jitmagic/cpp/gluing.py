"""Compiles a cell with its glue. A slot whose glue fails is left out, and costs only itself."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ..builder.unit import Unit
from ..diagnostic import Diagnostic
from ..errors import CompileError, compile_error
from .emit import Emitted, emit
from .plan import Glue


@dataclass
class Part:
    """One of the glue's two units. `unit_with` puts the text after whatever it belongs to."""

    glue: Glue
    shared: bool
    unit_with: Callable[[str], Unit]
    run: Callable[[Unit], object]
    weak: Collection[str] = ()
    failures: dict[int, Diagnostic] = field(default_factory=dict)

    @property
    def emitted(self) -> Emitted:
        return emit(self.glue, self.shared, self.failures, self.weak)

    def compile(self) -> None:
        """Raises only what is wrong with the user's own code."""
        while error := self.attempt(emitted := self.emitted):
            self.leave_out(emitted, error)

    def attempt(self, emitted: Emitted) -> CompileError | None:
        try:
            self.run(self.unit_with(emitted.text))
        except CompileError as error:
            return error
        return None

    def leave_out(self, emitted: Emitted, error: CompileError) -> None:
        blamed = dict(reversed(list(emitted.blamed(error.diagnostics))))
        if not blamed.keys() - self.failures.keys():
            self.run(self.unit_with(""))  # the fault may be the cell's own
            remaining = [number for number in emitted.slots if number not in self.failures]
            if not remaining:
                raise error
            blamed = self._search(remaining, error)
        self.failures |= blamed

    def _search(self, suspects: Sequence[int], error: CompileError) -> dict[int, Diagnostic]:
        """A compiler may not say where it needed something, as with an implicit copy."""
        found: dict[int, Diagnostic] = {}
        middle = len(suspects) // 2
        for half in (suspects[:middle], suspects[middle:]) if middle else ():
            others = set(range(len(self.glue.slots))) - set(half)
            if own := self.attempt(emit(self.glue, self.shared, others, self.weak)):
                found |= self._search(half, own)
        return found or dict.fromkeys(suspects, error.diagnostics[0])


def reason(failure: Diagnostic) -> str:
    message = failure.message.removeprefix("static assertion failed: ")[:200]
    if failure.source:
        return f"it does not compile (line {failure.line}: {message})"
    # The compiler's words would be about our code.
    return "its binding does not compile" + ("" if "jit" in message else f": {message}")


def as_error(failure: Diagnostic) -> CompileError:
    return compile_error([failure if failure.source else Diagnostic("error", failure.message)])
