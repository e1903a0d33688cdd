"""What a pickle calls to find something in a cell's module. Stored pickles name these functions."""

import operator
from typing import Any

classes: dict[type, Any] = {}  # the module of each class that Cython or a binding library made


class Reference:
    """Stands for one of those classes in a pickle."""

    def __init__(self, made: type) -> None:
        self.made = made

    def __reduce__(self) -> Any:
        return find, (classes[self.made], self.made.__qualname__)

    def __deepcopy__(self, memo: Any) -> type:
        return self.made


def find(module: Any, path: str) -> Any:
    return operator.attrgetter(path)(module)


def import_name(module: Any) -> str:
    return str(module.__jit_load__.cell.import_name)


def rebuild(make: Any, arguments: tuple[Any, ...]) -> Any:
    """copy.copy passes references on as they are."""
    make, *rest = (
        item.made if isinstance(item, Reference) else item for item in (make, *arguments)
    )
    return make(*rest)
