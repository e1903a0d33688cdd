"""A C++ template in Python. Each instance is built when it is first needed."""

import contextlib
import copy
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import interface
from ..errors import CompileError
from ..interface import Parameter
from ..runtime import binding
from ..runtime.binding import elementwise
from ..runtime.binding.binder import Binder
from ..runtime.binding.details import BINARY
from ..runtime.binding.frames import drop_own_frames
from . import deduction, looping, values
from .reader.requests import Call
from .values import LEFT_OUT, Value


class _NotElementwiseError(Exception):
    pass


class Template(binding.native.Dispatcher):  # type: ignore[misc]
    """`plain` has the overloads that are no templates. `spelled` has the cell's own instances."""

    def __init__(
        self,
        declared: interface.Template,
        path: str,
        plain: Any,
        binder: Binder,
        instantiate: Callable[..., Any],
        dtypes_of: Callable[[tuple[str, ...]], list[str]],
        spelled: Mapping[str, str],
    ) -> None:
        self.__qualname__, self.__name__, self.__doc__ = path, path.rpartition(".")[2], declared.doc
        self.__dict__.update(binder.attributes)
        self._declared, self._plain, self._binder = declared, plain, binder
        self._instantiate, self._spelled = instantiate, spelled
        self._dtypes_of = dtypes_of
        self._elementwise = set() if declared.looks_inside else looping.counts(declared)
        self._explicit: tuple[str, ...] = ()
        self._given: frozenset[str] = frozenset()  # the classes among those
        self._instances: dict[Any, Any] = {}
        patterns = (p.type for _, listed in declared.overloads for p in listed)
        self._with_lengths = any(t.template == "::std::array" for p in patterns for t in p.walk())

    def __repr__(self) -> str:
        listed = ", ".join(p.name for p in self._declared.parameters) or "auto"
        return f"<C++ template {self.__qualname__}[{listed}]>"

    def __reduce__(self) -> Any:
        if self._explicit:
            return operator.getitem, (self._binder.objects[self.__qualname__], self._explicit)
        return self._binder.reducer(self._declared.name)()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_static = self._declared.role in ("function", "class")
        return self if instance is None or is_static else _Bound(self, instance)

    def __getitem__(self, arguments: Any) -> Any:
        given = arguments if isinstance(arguments, tuple) else (arguments,)
        key = "[]", given, tuple(map(type, given))  # 1 and True are equal, and yet differ in C++
        if key not in self._instances:
            self._instances[key] = self._specialised(given)
        return self._instances[key]

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        """For arguments of a kind that the base class does not remember."""
        try:
            if (
                len(args) in self._elementwise
                and not kwargs
                and any(map(elementwise.is_array, args))
            ):
                with contextlib.suppress(_NotElementwiseError):
                    return self._applied(args)
            described = [values.describe(v, self._with_lengths) for v in (*args, *kwargs.values())]
            function = self._instances.get(key := (*described, *kwargs))
            if function is None:
                named = dict(zip(kwargs, described[len(args) :], strict=True))
                function = self._instances[key] = self._chosen(described[: len(args)], named)
            if not (kwargs or self._with_lengths):
                self._remember(function, args, tuple(map(type, args)))
            return function(*args, **kwargs)
        except KeyboardInterrupt as stop:
            drop_own_frames(stop)
            raise

    def _chosen(self, args: list[Value], kwargs: dict[str, Value]) -> Any:
        try:
            return self._deduced(args, kwargs)
        except TypeError as error:
            if not self._plain and self.__name__.replace("__i", "__", 1) not in BINARY:
                raise error.with_traceback(None) from None
            return self._plain or (lambda *operands: NotImplemented)

    def as_ufunc(self, count: int | None) -> Any:
        count = count or max(looping.counts(self._declared), default=0)
        if (key := ("ufunc", count)) not in self._instances:
            assert self._binder.make_loop
            make_loop = functools.partial(self._binder.make_loop, self.__qualname__)
            callee = self._declared.cpp + f"<{', '.join(self._explicit)}>" * bool(self._explicit)
            found = [*looping.signatures(self._declared, callee, count, self._dtypes_of, make_loop)]
            found += elementwise.signatures(self._plain, count, make_loop) if self._plain else ()
            self._instances[key] = elementwise.new_ufunc(
                self.__qualname__,
                self._declared.doc,
                found,
                lambda: (elementwise.ufunc_of, (self, count)),
            )
        return self._instances[key]

    def _applied(self, args: tuple[Any, ...]) -> Any:
        """A template that is not valid for numbers may be meant for the whole array."""
        try:
            ufunc = self.as_ufunc(len(args))
        except TypeError:
            raise _NotElementwiseError from None
        try:
            return elementwise.apply(ufunc, args)
        except CompileError as error:
            try:
                self._deduced([values.describe(value, self._with_lengths) for value in args], {})
            except CompileError, TypeError:
                raise error from None
            self._elementwise = set()
            raise _NotElementwiseError from None

    def _specialised(self, given: tuple[Any, ...]) -> Any:
        explicit, declared = tuple(map(values.explicit, given)), self._declared
        keys = frozenset(item._jit_type.key for item in given if hasattr(item, "_jit_type"))
        if declared.role == "class":
            # Python's int is a long, unless the cell itself speaks of the instance for int.
            as_written = (
                "int" if item is int else cpp for item, cpp in zip(given, explicit, strict=True)
            )
            if key := self._spelled.get(f"{declared.name.path}[{', '.join(as_written)}]"):
                return self._binder.classes[key]
            return self._instance((Call(explicit, None),), keys)
        if explicit not in self._instances:
            made = self._instances[explicit] = copy.copy(self)
            made._explicit, made._given, made._plain, made._instances = explicit, keys, None, {}
        made = self._instances[explicit]
        return made._instance((Call(explicit, None),), keys) if self._is_decided(explicit) else made

    def __copy__(self) -> Template:
        made: Template = Template.__new__(Template)
        made.__dict__.update(vars(self))
        return made

    def _is_decided(self, explicit: tuple[str, ...]) -> bool:
        """Whether the arguments of a call can change nothing any more."""
        (own, patterns), *others = self._declared.overloads
        rest = own[len(explicit) :]
        is_open = any(parameter.is_pack for parameter in (*own, *patterns))
        is_open |= any(not p.default or deduction.deduces(p, patterns) for p in rest)
        is_open |= deduction.has_auto(own, patterns)
        return (
            bool(own) and not (others or is_open) and self._declared.role in ("function", "method")
        )

    def _instance(self, calls: tuple[Call, ...], keys: frozenset[str]) -> Any:
        return self._instantiate(self._declared, self.__qualname__, calls, keys, self.__reduce__)

    def _deduced(self, args: list[Value], kwargs: dict[str, Value]) -> Any:
        described = [*args, *kwargs.values()]
        keys = self._given.union(*map(_class_keys, described))
        if self._declared.role == "class":
            return self._deduced_class(described, keys, by_keyword=bool(kwargs))
        if self._plain and not kwargs and _takes_exactly(self._plain, args):
            return self._plain
        calls: list[Call] = []
        problems = []
        for own, patterns in self._declared.overloads:
            try:
                calls += deduction.calls(
                    own, patterns, self._explicit, _arranged(patterns, args, kwargs)
                )
            except TypeError as error:
                problems.append(error)
        if not calls:
            raise TypeError(f"{self.__qualname__}(): {problems[0]}")
        return self._instance(tuple(dict.fromkeys(calls)), keys)

    def _deduced_class(
        self, described: Sequence[Value], keys: frozenset[str], by_keyword: bool
    ) -> Any:
        advice = f"{self.__name__} is a class template: write {self.__name__}[int](...)"
        try:
            arguments = None if by_keyword else tuple(map(values.spelled, described))
            return self._instance(tuple(dict.fromkeys([Call((), arguments), Call((), None)])), keys)
        except TypeError:
            raise TypeError(advice) from None


class _Bound:
    """A member template with its object."""

    def __init__(self, template: Template, instance: Any) -> None:
        self._template, self.__self__, self.__doc__ = template, instance, template.__doc__

    def __repr__(self) -> str:
        return f"<bound {self._template!r} of {self.__self__!r}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._template(self.__self__, *args, **kwargs)

    def __getitem__(self, arguments: Any) -> Any:
        return functools.partial(self._template[arguments], self.__self__)


def _arranged(
    patterns: Sequence[Parameter], args: list[Value], kwargs: dict[str, Value]
) -> list[Value]:
    if len(args) > len(patterns) and not any(pattern.is_pack for pattern in patterns):
        raise TypeError(f"it takes {len(patterns)} arguments, not {len(args)}")
    rest = [pattern for pattern in patterns[len(args) :] if not pattern.is_pack]
    for name in kwargs.keys() - {pattern.name for pattern in rest}:
        raise TypeError(f"unexpected or repeated argument '{name}'")
    for pattern in rest:
        if pattern.name not in kwargs and not pattern.default:
            raise TypeError(f"missing argument '{pattern.name}'")
    found = [*args, *(kwargs.get(pattern.name, LEFT_OUT) for pattern in rest)]
    while found and found[-1] is LEFT_OUT:
        found.pop()
    return found


def _class_keys(value: Value) -> Iterator[str]:
    if value.kind == "object":
        yield value.cpp.replace(interface.RENAMED, "")
    for part in value.inner:
        yield from _class_keys(part)


def _takes_exactly(function: Any, args: Sequence[Value]) -> bool:
    """As in C++, a plain function that needs no conversion goes before a template."""
    return any(
        len(overload.parameters) - len(overload.thunks) < len(args) <= len(overload.parameters)
        and all(
            deduction.could_be(p.type, value, True)
            for p, value in zip(overload.parameters, args, strict=False)
        )
        for overload in function._jit_details.overloads
    )
