"""Asks the user for what compiled code reads from its standard input."""

from .. import reporting
from . import binding, output

_ENDINGS = ("^D", "^d", "\x04")
_HINT = "(To end the input, answer ^D.)\n"


class Prompter:
    """For one program, or for the calls of one notebook cell."""

    def __init__(self) -> None:
        self._asked, self._hinted = False, False
        self._unread = b""

    def ask(self, prompt: bytes) -> bytes:
        """A line, or nothing at the end of the input. `prompt` is output that was held back."""
        # Code that reads with no prompt, or again, may be reading to the end.
        hints = reporting.output_limit and not self._hinted and (self._asked or not prompt)
        self._asked, self._hinted = True, self._hinted or bool(hints)
        output.flush()
        try:
            line = input(_HINT * bool(hints) + prompt.decode(errors="replace"))
        except EOFError:
            return b""
        except NotImplementedError, OSError:  # nobody can answer, as under nbconvert
            output.write(1, prompt)
            return b""
        return b"" if line.strip() in _ENDINGS else f"{line}\n".encode(errors="replace")

    def read(self, size: int) -> bytes:
        if not self._unread:
            self._unread = self.ask(output.deliver_whole_lines())
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


_for_calls = Prompter()


def read_input(size: int) -> bytes:
    return _for_calls.read(size)


def forget_input() -> None:
    global _for_calls
    _for_calls = Prompter()
    if hasattr(binding.native, "reset_files"):
        binding.native.reset_files()
