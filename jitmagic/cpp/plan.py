"""Decides how Python reaches each thing in an Interface, and which glue that takes."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..interface import (
    FROM_FIELDS,
    VOID,
    Binding,
    Class,
    ClassSlots,
    Function,
    Interface,
    Name,
    Parameter,
    Plan,
    Type,
    Variable,
)
from .conversions import Conversions, signature_numbers
from .obstacles import Obstacles
from .slots import OWN_NAME, Slot, Slots, arguments, as_part, keeping, pointer_type

_G = "::jit::glue::"
_INDEX = Type("number", "long", "long", dtype="i8")


@dataclass(frozen=True)
class Glue:
    slots: tuple[Slot, ...]
    opening: str = ""


def make_plan(interface: Interface, prelude_has_eigen: bool) -> tuple[Plan, Glue]:
    planner = _Planner(interface, prelude_has_eigen)
    for function in interface.functions:
        planner.function(function)
    for variable in interface.variables:
        planner.variable(variable)
    classes = {found.type.cpp: planner.class_(found) for found in interface.classes}
    conversions = planner.conversions.found
    plan = Plan(
        interface, tuple(planner.bindings), classes, conversions, tuple(planner.skipped.items())
    )
    types = (part for bound in plan.bindings for p in bound.parameters for part in p.type.walk())
    callable_ = next((type_ for type_ in types if type_.form == "callable"), None)
    return plan, Glue(
        tuple(planner.slots.numbers), signature_numbers(callable_) if callable_ else ""
    )


class _Planner:
    def __init__(self, interface: Interface, prelude_has_eigen: bool) -> None:
        self.slots = Slots(prelude_has_eigen)
        self.conversions = Conversions(self.slots, self._closure)
        self.bindings: list[Binding] = []
        self.skipped = dict(interface.skipped)
        self._classes = {found.type.key: found for found in interface.classes}
        self._obstacles = Obstacles({c.type.cpp: c for c in interface.classes}, interface.borrows)
        self._fields: dict[str, list[Variable]] = defaultdict(list)
        self._constructed: set[str] = (
            set()
        )  # classes that a declared constructor makes from nothing

    def _converted(self, bound: Binding) -> Binding:
        for parameter in bound.parameters:
            self.conversions.parameter(parameter.type)
        self.conversions.result(bound.result)
        return bound

    def _add(
        self,
        name: Name,
        kind: Any,
        parameters: Sequence[Parameter],
        result: Type,
        thunk: int,
        **more: Any,
    ) -> None:
        self.bindings.append(
            self._converted(Binding(name, kind, tuple(parameters), result, (thunk,), **more))
        )

    # Functions

    def function(self, function: Function) -> None:
        parameters, result = function.parameters, function.result
        types = [parameter.type for parameter in parameters]
        if function.role == "constructor" and self._classes[result.key].abstract:
            return
        for index, parameter in enumerate(parameters):
            if obstacle := self._obstacles.parameter(parameter.type, [result, *types]):
                if not parameter.default or function.fixed_arity:
                    self.skipped[function.name] = f"parameter '{parameter.name}': {obstacle}"
                    return
                parameters = parameters[:index]  # C++ supplies the rest
                break
        if obstacle := self._obstacles.result(result):
            self.skipped[function.name] = obstacle
            return
        required = sum(function.fixed_arity or not parameter.default for parameter in parameters)
        counts = range(len(parameters), required - 1, -1)
        callee, thunks = None, []
        if function.addressable and len(parameters) == len(types):
            address = f"static_cast<{pointer_type(result, types)}>(&{function.cpp})"
            callee = self.slots.add(Slot(address, symbol=function.symbol))
            thunks, counts = [self.slots.by_address(result, types)], counts[1:]
        thunks += [self._calling(function, types[:count]) for count in counts]
        passed_over = [self._default(function, parameter) for parameter in parameters[:-1]]
        defaults = (*passed_over, None) if any(passed_over) else ()
        kind: Any = "method" if function.role == "operator" else function.role
        bound = Binding(
            function.name,
            kind,
            parameters,
            result,
            tuple(thunks),
            callee,
            defaults,
            function.doc,
            function.unguarded,
            function.cpp * (function.role == "function"),
        )
        self.bindings.append(self._converted(bound))
        if function.role == "constructor" and required == 1:
            self._constructed.add(result.key)
        if function.name.path == "__getitem__" and result.form == "reference":
            self._item_setter(function, types)

    def _calling(self, function: Function, types: Sequence[Type]) -> int:
        if function.name.path == "__str__":
            printing = f"::std::ostringstream jit_text; jit_text << {arguments(types)[0]}; "
            return self.slots.thunk(
                printing + keeping(function.result, "jit_text.str()"), headers=["sstream"]
            )
        if function.role == "constructor":
            body = keeping(function.result, ", ".join(arguments(types[1:], first=1)))
        else:
            body = keeping(function.result, _call(function, arguments(types)))
        return self.slots.thunk(body, function.symbol, thin=not function.attributed)

    def _default(self, function: Function, parameter: Parameter) -> Binding | None:
        """C++ cannot pass over a parameter, so its default is made by itself."""
        type_ = parameter.type
        is_place = type_.writes and type_.value.form == "class"
        result = type_ if is_place else replace(type_.value, const=False)
        if (
            not parameter.default
            or self._obstacles.result(result)
            or (type_.writes and result is not type_ and type_.form != "pointer")
        ):
            return None
        if parameter.constant:
            thunk = self.slots.thunk(keeping(result, f"({result.cpp}){parameter.constant}"))
        else:
            owner = self._classes.get(function.name.owner)
            base = f" : {_G}Scope<{owner.type.cpp}>" if owner else ""
            getter = f"static {result.cpp} jit_get() {{ return {parameter.default}; }}"
            scope = "".join(f"namespace {name} {{ " for name in function.scope)
            scope += f"struct {OWN_NAME}_scope{base} {{ {getter} }}; {'} ' * len(function.scope)}"
            call = "::".join([*function.scope, f"{OWN_NAME}_scope", "jit_get()"])
            thunk = self.slots.thunk(keeping(result, call), before=scope)
        return self._converted(Binding(function.name, "function", (), result, (thunk,)))

    def _item_setter(self, function: Function, types: Sequence[Type]) -> None:
        item = function.result.value
        if not self._obstacles.assignment(item):
            *given, value = arguments([*types, item])
            thunk = self.slots.thunk(f"{_call(function, given)} = {value};", function.symbol)
            indices = (replace(parameter, default="") for parameter in function.parameters)
            name = replace(function.name, path="__setitem__")
            self._add(
                name,
                "set item",
                [*indices, Parameter("new_item", item)],
                VOID,
                thunk,
                unguarded=function.unguarded,
            )

    def _closure(self, type_: Type) -> Binding:
        result, *types = type_.parts[0].parts
        body = keeping(result, f"(*({type_.cpp}*)jit_callee)({', '.join(arguments(types))})")
        parameters = tuple(Parameter(f"arg{n}", part) for n, part in enumerate(types))
        thunk = self.slots.generic(OWN_NAME, type_, body=body)
        name = Name("function pointer" if type_.is_function_pointer else "function")
        return self._converted(Binding(name, "function", parameters, result, (thunk,)))

    # Variables

    def variable(self, variable: Variable) -> None:
        name, type_ = variable.name, variable.type.value
        if variable.is_field:
            self._fields[name.owner].append(variable)
        if obstacle := self._obstacles.result(type_):
            self.skipped[name] = obstacle
            return
        owner = self._classes[name.owner].type if variable.is_field else None
        reading, writing = ([_self(owner, const)] if owner else [] for const in (True, False))
        writing.append(Parameter("value", replace(type_, const=False)))
        is_fixed = self._obstacles.assignment(type_) or variable.type is not type_
        if not variable.addressable and variable.type is type_:
            self._unaddressable(variable, reading, writing if owner and not is_fixed else [])
            return
        is_field, result = str(variable.is_field).lower(), type_.referred(type_.const)
        place = f"{owner.cpp}::{variable.cpp}" if owner else variable.cpp
        if owner and not variable.addressable:  # a reference
            member = f"({arguments([reading[0].type])[0]}).{variable.cpp}"
            self._add(
                name,
                "get",
                reading,
                result,
                self.slots.thunk(keeping(result, member)),
                doc=variable.doc,
            )
            return
        where = (
            f"__builtin_offsetof({owner.cpp}, {variable.cpp})"
            if owner
            else f"(char*)__builtin_addressof({place})"
        )
        callee = self.slots.add(
            Slot(f"{where} + {_G}agrees<decltype({place}), {type_.cpp}>", symbol=variable.symbol)
        )
        locate = self.slots.generic(f"{_G}locate<{is_field}>")
        self._add(name, "get", reading, result, locate, callee=callee, doc=variable.doc)
        self._item_getter(name, reading, type_, callee)
        if type_.form == "unique" and type_.is_object_pointer and not type_.const:
            exchange = self.slots.generic(f"{_G}exchange<{is_field}, {type_.cpp}>", type_)
            self._add(name, "set", writing, type_, exchange, callee=callee)
        elif not self._obstacles.assignment(type_):
            assign = self.slots.generic(
                f"{_G}assigner<{is_field}, {type_.cpp}, {as_part(type_)}>()", type_
            )
            self._add(name, "set", writing, VOID, assign, callee=callee)

    def _item_getter(self, name: Name, owner: list[Parameter], type_: Type, callee: int) -> None:
        is_map = type_.form == "map"
        is_indexed = type_.template in ("::std::vector", "::std::deque", "::std::array")
        if is_map and self._obstacles.parameter(type_.parts[0]):
            return
        if is_map or (is_indexed and type_.parts[0].cpp != "bool"):
            key, item = replace(type_.parts[0], const=False) if is_map else _INDEX, type_.parts[-1]
            listed = f"{str(bool(owner)).lower()}, {type_.cpp}, {key.cpp}, {str(is_map).lower()}"
            thunk = self.slots.generic(f"{_G}locate_item<{listed}>", type_)
            parameters = [*owner, Parameter("key", key)]
            self._add(name, "get item", parameters, item.referred(True), thunk, callee=callee)

    def _unaddressable(
        self, variable: Variable, reading: list[Parameter], writing: list[Parameter]
    ) -> None:
        """A bit field, or a constant that has no definition."""
        place = f"({arguments([reading[0].type])[0]}).{variable.cpp}" if reading else variable.cpp
        thunk = self.slots.thunk(keeping(variable.type, place))
        self._add(variable.name, "get", reading, variable.type, thunk, doc=variable.doc)
        if writing:
            self_, value = arguments([parameter.type for parameter in writing])
            body = (
                f"auto jit_old = ({self_}).{variable.cpp}, jit_new = {value}; "
                f"if ((({self_}).{variable.cpp} = jit_new) != jit_new) "
                f"{{ ({self_}).{variable.cpp} = jit_old; throw {_G}DoesNotFit(); }}"
            )
            self._add(variable.name, "set", writing, VOID, self.slots.thunk(body))

    # Classes

    def class_(self, found: Class) -> ClassSlots:
        type_, cpp = found.type, found.type.cpp

        def slot(expression: str) -> int:
            return self.slots.add(Slot(f"{_G}{expression}"))

        if not found.complete:
            return ClassSlots(None, None, ())
        if found.described:
            self._special_members(found)
        return ClassSlots(
            slot(f"destroy<{cpp}>"),
            slot(f"identify<{cpp}>") if found.virtuals else None,
            tuple(slot(f"upcast<{type_.cpp}, {base.cpp}>") for base in found.bases),
            self.slots.add(Slot(f"typeid({cpp}).name()"))
            if found.virtuals or found.raises
            else None,
        )

    def _special_members(self, found: Class) -> None:
        type_, cpp, key = found.type, found.type.cpp, found.type.key

        def add(name: str, kind: str, expression: str) -> None:
            thunk = self.slots.add(Slot(f"{_G}{expression}"))
            self._add(Name(name, key), kind, [_self(type_, kind == "method")], type_, thunk)

        fields = self._all_fields(found)
        if found.aggregate and not found.by_field:
            self._from_fields(found, "__init__", fields)
        elif key not in self._constructed and not found.abstract:
            add("__init__", "constructor", f"maker<{cpp}>()")
        if found.by_field and any(field.computed for field in fields):
            # Only C++ can work such a default out, from the first fields.
            singles = list(itertools.takewhile(lambda f: f.type.form != "builtin array", fields))
            for count in range(1, len(singles) + 1):
                self._from_fields(found, f"{FROM_FIELDS}{count}", singles[:count])
        if found.by_field and found.plain:
            add("_jit_blank", "constructor", f"maker<{cpp}>()")
        elif found.plain and not found.aggregate:
            own = self._fields[key] if not found.bases else []
            listed = "".join(f", &{cpp}::{field.cpp}" for field in own if field.addressable)
            add("_jit_blank", "constructor", f"blank_maker<{cpp}{listed}>()")
        # A destructor may also release what is no pointer, such as a file descriptor.
        if found.copyable and (found.declares_copy or not (found.destructs or found.shallow_copy)):
            add("_jit_copy", "method", f"maker<{cpp}, {cpp} const&>()")
        elif found.copyable and not found.shallow_copy:  # for a reference that would be lost
            add("_jit_duplicate", "method", f"maker<{cpp}, {cpp} const&>()")
        items = found.item and Type("range", cpp, type_.shown, True, (found.item,))
        if items and not self._obstacles.result(items):
            locate = self.slots.generic(f"{_G}locate<true>")
            self._add(
                Name("__iter__", key), "method", [_self(type_, True)], items.referred(True), locate
            )

    def _all_fields(self, found: Class) -> list[Variable]:
        inherited = (self._all_fields(self._classes[base.key]) for base in found.bases)
        return [*itertools.chain.from_iterable(inherited), *self._fields[found.type.key]]

    def _from_fields(self, found: Class, name: str, fields: Sequence[Variable]) -> None:
        types = [replace(field.type, const=False) for field in fields]
        for field, type_ in zip(fields, types, strict=True):
            if obstacle := self._obstacles.parameter(type_, [found.type]):
                self.skipped[Name(name, found.type.key)] = f"field '{field.name.path}': {obstacle}"
                return
        body = (
            f"*(void**)jit_result = new {found.type.cpp}{{{', '.join(arguments(types, first=1))}}};"
        )
        parameters = [
            _self(found.type, False),
            *map(Parameter, (f.name.path for f in fields), types, strict=False),
        ]
        self._add(
            Name(name, found.type.key),
            "constructor",
            parameters,
            found.type,
            self.slots.thunk(body),
        )


def _self(owner: Type, const: bool) -> Parameter:
    return Parameter("self", owner.referred(const))


def _call(function: Function, values: Sequence[str]) -> str:
    if function.role == "operator":
        return function.cpp.format(*(f"({value})" for value in values))
    if function.role == "method":
        return f"({values[0]}).{function.cpp}({', '.join(values[1:])})"
    return f"{function.cpp}({', '.join(values)})"
