"""Builds and loads the instances of a cell's templates."""

import functools
import operator
import re
import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from . import interface, loading, reporting
from .builder.build import Build
from .cpp import frontend
from .errors import CompileError, NoInstanceError
from .interface import Name, Static
from .product import Built
from .rebuilding import origin_of
from .recipe import Recipe
from .runtime.binding.binaries import Binary, UnusableError
from .runtime.binding.binder import Binder
from .runtime.lines import Homes
from .runtime.loader import Opened
from .runtime.outside import outside_places
from .runtime.statics import Home
from .snapshot import Snapshot
lazy from .cpp import looping
lazy from .cpp.reader.requests import Call, Instance
lazy from .cpp.templates import Template

if TYPE_CHECKING:
    from .cpp.reader.requests import Call


def as_binary(recipe: Recipe, built: Built, opened: Opened) -> Binary:
    assert built.plan
    nogil, outside = recipe.options.nogil or built.openmp, outside_places(opened, built.threads)
    shared = opened.link.places if opened.link else ()
    binary = Binary(
        built.plan, opened.library, nogil, built.threads, None if built.cuda else outside, shared
    )
    if opened.link:
        opened.link.after_initialisers(binary.places[0])
    binary.library.sources, binary.library.checks_accesses = recipe.sources, recipe.options.debug
    return binary


class Instances:
    def __init__(
        self,
        snapshot: Snapshot,
        homes: Homes,
        built: Built,
        binder: Binder,
        home_of: Callable[[Static], Home],
    ) -> None:
        self._snapshot, self._built, self._binder, self._home_of = snapshot, built, binder, home_of
        self._homes = homes
        self.successor: Callable[[], Instances] | None = None  # once its templates are outdated
        self.requests: list[
            tuple[Name, Any, Callable[[Instances], Any]]
        ] = []  # with what they gave
        self._made: dict[object, Any] = {}
        self._lock = threading.RLock()  # or two threads could each get a class of their own
        self._binder.make_template, self._binder.make_overrider = self._template, self._overrider
        self._binder.make_loop = self._loop
        self._binder.module._jit_find_class = self._class

    def _template(self, declared: interface.Template, path: str, plain: Any) -> Any:
        assert self._built.plan
        classes = self._built.plan.interface.classes
        spelled = {c.name.path: c.type.key for c in classes if c.type.template == declared.cpp}
        return Template(declared, path, plain, self._binder, self._get, self._dtypes, spelled)

    def _class(self, key: str) -> Any:
        declared = interface.Template(interface.Name(key), "class", key, ())
        return self._binder.classes.get(key) or self._get(declared, key, (Call((), None),), (), str)

    def _loop(self, path: str, *signature: Any) -> Any:
        declared = interface.Template(interface.Name(path), "function", looping.LOOP, ())
        text = looping.loop_text(*signature)
        return self._get(declared, path, (Call((), None),), (), str, None, text)

    def _dtypes(self, types: tuple[str, ...]) -> list[str]:
        glue = self._built.glue
        assert glue
        with self._snapshot.as_it_was() as recipe:
            files = self._snapshot.files
            work = functools.partial(
                frontend.dtypes, recipe=recipe, glue=glue, types=types, files=files
            )
            return loading.building(recipe, reporting.Silent(), work)

    def _overrider(self, base: Any, names: tuple[str, ...]) -> Any:
        type_ = base._jit_type
        declared = interface.Template(interface.Name(type_.key), "class", type_.cpp, ())
        known = [made._jit_type.key for made in base.__mro__ if "_jit_type" in vars(made)]
        return self._get(declared, base.__qualname__, (Call((), None),), known, str, names)

    def _get(
        self,
        declared: interface.Template,
        path: str,
        calls: tuple[Call, ...],
        given: Collection[str],
        reduce: Callable[[], Any],
        overrides: tuple[str, ...] | None = None,
        text: str = "",
    ) -> Any:
        """`given` has the keys of the arguments' classes. With no instance, it raises TypeError."""
        if self.successor and (newest := self.successor()) is not self:
            return newest._get(declared, path, calls, given, reduce, overrides, text)
        with self._lock:
            if (key := (path, calls, overrides, text)) not in self._made:
                try:
                    made = self._made[key] = self._make(
                        declared, path, calls, given, reduce, overrides, text
                    )
                    again = operator.methodcaller(
                        "_get", declared, path, calls, given, reduce, overrides, text
                    )
                    self.requests += [(declared.name, made, again)] * (declared.role != "class")
                except (NoInstanceError, UnusableError) as error:
                    self._made[key] = TypeError(f"{_title(path, calls[0])}: {error}")
                except CompileError as error:
                    error.advise(f"This came from instantiating {_title(path, calls[0])}")
                    raise
            if isinstance(made := self._made[key], TypeError):
                raise TypeError(*made.args)
            return made

    def _make(
        self,
        declared: interface.Template,
        path: str,
        calls: tuple[Call, ...],
        given: Collection[str],
        reduce: Callable[[], Any],
        overrides: tuple[str, ...] | None,
        text: str,
    ) -> Any:
        glue, plan = self._built.glue, self._built.plan
        assert glue and plan
        # What other instances have bound stays out of the key, so that their order cannot matter.
        own = {found.type.key for found in plan.interface.types}
        known = tuple(sorted({*own, *given, *filter(None, [declared.name.owner])}))
        instance = Instance(
            declared, calls, known, glue.tier, tuple(sorted(glue.renamed)), overrides, text
        )
        build_instance = functools.partial(frontend.build_cell, instance=instance)
        # A header may have changed since, and the instance must agree with the classes.
        with self._snapshot.as_it_was() as recipe:

            def build_and_load(build: Build) -> Binary:
                product = build_instance(build, recipe)
                origin = origin_of(self._snapshot, self._homes, product, build_instance)
                with loading.opened(build, recipe, product, origin, self._home_of) as opened:
                    return as_binary(recipe, product.built, opened)

            what = f"a loop for {path}" if text else _title(path, calls[0])
            binary = loading.building(
                recipe, reporting.new_reporter(recipe.options), build_and_load, what
            )
        return self._binder.bind_instance(binary, path, reduce)


def _title(path: str, call: Call) -> str:
    explicit = f"<{', '.join(call.explicit)}>" if call.explicit else ""
    arguments = "" if call.arguments is None else f"({', '.join(call.arguments)})"
    text = f"{path}{explicit}{arguments}".replace("::jit::glue::Any", "...")
    text = re.sub(r"::jit::glue::Named<\w+ ([\w:]+)>", r"\1", text).replace("::jit::glue::", "")
    text = re.sub(r"basic_(string(?:_view)?)<char, [^<>]*<char>(, [^<>]*<char>)? ?>", r"\1", text)
    return text.replace("(::", "(").replace(" ::", " ").replace("<::", "<")
