"""Builds and loads the instances of a cell's templates."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..builder import events
from ..builder.build import Build
from ..cpp import frontend
from ..cpp.request import Instance
from ..errors import CompileError
from ..runtime.binding.binder import Binder
from ..runtime.product import Exports
from . import pickles, running
from .loads import Load


def template_maker(load: Load) -> Callable[[Binder, str, str], Any]:
    instances = _Instances(load)

    def make(binder: Binder, path: str, doc: str) -> Any:
        from ..cpp.templates import Template

        facts = load.product.entry.meta["templates"][path]
        return Template(path, doc, facts, binder, instances.get)

    return make


class _Instances:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._classes: dict[str, Any] = {}  # those that instances have bound
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()  # or two threads could each get a class of their own

    def get(self, instance: Instance, given: list[Any]) -> Any:
        with self._lock:
            if (key := repr(instance)) not in self._made:
                self._made[key] = self._make(instance, given)
            return self._made[key]

    def _make(self, instance: Instance, given: list[Any]) -> Any:
        load, owner = self._load, self._load.exports.binder
        spelled = " ".join(filter(None, (*instance.explicit, *instance.arguments)))
        mentioned = {name: made for name, made in self._classes.items() if name in spelled}
        known = owner.classes | mentioned
        kinds = load.product.entry.meta["types"] | {
            name: "enum" if hasattr(made, "__members__") else "class"
            for name, made in mentioned.items()
        }
        instance = replace(instance, known={n: kind for n, kind in kinds.items() if n in known})
        # A header may have changed since, and the instance must agree with the classes.
        with load.snapshot.as_it_was() as recipe:

            def prepare(build: Build) -> Callable[[], Exports]:
                product = frontend.build_cell(build, recipe, instance)
                return frontend.open_cell(build, recipe, product, load.import_name, known)

            try:
                binder = running.building(
                    recipe, events.new_reporter(recipe.options), prepare
                )().binder
            except CompileError as error:
                error.advise(f"This came from instantiating {instance.path} for: {spelled}")
                raise
        binder.reduce = functools.partial(
            pickles.reduce_in_instance,
            owner.objects[instance.path],
            tuple(given) if instance.explicit else (),
        )
        new = {name: made for name, made in binder.classes.items() if name not in known}
        self._classes |= new
        for made in new.values():  # where cloudpickle looks, before it would pickle one by value
            scope, _, name = made.__qualname__.rpartition(".")
            if scope in owner.objects:
                setattr(owner.objects[scope], name, made)
        made = next(iter(new.values()), None) or binder.objects.get(instance.path)
        if made is None:
            reasons = "; ".join(binder.skipped.values())
            raise TypeError(f"{instance.path} cannot be bound for {spelled}: {reasons}")
        return made
