"""The Python functions that native code calls by name."""

from .arrays import only_item
from .columns import is_missing
from .exceptions import thrown
from .identities import kind_named
from .memory.borrowing import end_loans, lend_answer
from .memory.cycles import postpone
from .memory.keeping import let_go
from .slices import as_array
from .writes import write_back

__all__ = [
    "as_array", "crashed", "end_loans", "is_missing", "kind_named", "lend_answer", "let_go",
    "only_item", "postpone", "thrown", "write_back",
]  # fmt: skip


def crashed(name: str | None, cause: str, *details: object) -> BaseException:
    """An exported package sees only the failures that need no signal handler."""
    return RuntimeError(f"{name or 'a destructor'} failed: {cause}")
