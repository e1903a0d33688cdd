"""Opens pickles of format 1, which call these five functions by these names."""

import re
from typing import Any

from ..sharing.pickles import restore
from ..sharing.references import import_name, rebuild

__all__ = ["find", "find_in_instance", "import_name", "rebuild", "restore"]


def find(module: Any, path: str) -> Any:
    """A path spelled an instance as the cell did, as in `shapes.Box[real].get`."""
    found = module
    for name, arguments in re.findall(r"([^.\[\]]+)(?:\[([^\[\]]*)\])?", path):
        found = getattr(found, name)
        found = found[arguments] if arguments else found
    return found


def find_in_instance(template: Any, arguments: tuple[Any, ...], path: str) -> Any:
    return find(template[arguments], path.partition("]")[2])
