"""Chooses how the native code converts each C++ type."""

import ctypes
import functools
import struct
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...interface import CONTAINERS, Binding, Conversion, Type
from . import (
    arrays,
    boxes,
    callables,
    containers,
    devices,
    pointers,
    records,
    sparse,
    spelling,
    times,
    writes,
)
from .binaries import Binary
from .descriptions import Converter, Layout, Method, Mode, Write

_WORD = struct.calcsize("P")
_UNIQUE_SIZE = 7 * _WORD  # see Unique in native/loading.h
_HOOKS = dict.fromkeys(("type", "unpack", "pack", "check", "complain", "write_back", "as_array"))
_METHODS = {
    "string": Method.STRING, "string view": Method.STRING, "span": Method.BLOCK,
    "matrix": Method.BLOCK, "matrix view": Method.BLOCK, "matrix expression": Method.BLOCK,
    "optional": Method.OPTIONAL, "unique": Method.OPTIONAL, "shared": Method.OPTIONAL,
    "variant": Method.VARIANT,
}  # fmt: skip
_LENT = ("class", "pointer", "span", "array", "builtin array", "function")

Fields = dict[str, Any]


class Converters:
    """Those of one binary. `closure` makes a function of a std::function's address and owner."""

    def __init__(
        self,
        binary: Binary,
        classes: Mapping[str, Any],
        closure: Callable[[Binding, int, Any], Any],
    ) -> None:
        self._binary, self._classes, self._closure = binary, classes, closure
        self._made: dict[object, Converter] = {}

    def parameter(self, type_: Type) -> Converter:
        if (key := ("parameter", type_)) not in self._made:
            value = type_.converted
            fields = self._fields(value, loads=True)
            if value.form == "class":
                fields["layout"] = Layout(writable=type_.form == "rvalue" or type_.writes)
            elif type_.is_box and value.form == "number":
                layout = _layout(value, 1, writable=True)
                fields = {"method": Method.ELEMENT, "layout": layout, "check": boxes.number_in}
            elif type_.writes and value is not type_ and value.form in writes.FORMS:
                fields |= _writing(value)
            if fields.get("write"):
                fields["back"] = ctypes.addressof(self._part(value, loads=False))
            self._made[key] = self._converter(fields)
        return self._made[key]

    def result(self, type_: Type, mode: Mode = Mode.BORROW) -> Converter:
        if (key := ("result", type_, mode)) not in self._made:
            if type_.form == "class":
                fields = self._object(Method.NEW_OBJECT, type_)
            elif type_.value is not type_:
                part = self._converter(self._fields(type_.value, loads=False, by_reference=True))
                fields = {"method": Method.REFERENCE, "mode": mode} | self._parts([part])
            else:
                fields = self._fields(type_, loads=False)
            self._made[key] = self._converter(fields)
        return self._made[key]

    def blank(self, type_: Type) -> Converter:
        made = self._classes[type_.key]
        accepted = made.__bases__[0] if made._jit_kind.is_pythons else made
        return self._converter(self._object(Method.BLANK, type_) | {"type": accepted})

    def _converter(self, fields: Fields) -> Converter:
        library = ctypes.addressof(self._binary.library)
        made = Converter(**_HOOKS | {"size": _WORD, "library": library} | fields)
        self._binary.pin(made)
        return made

    def _part(self, type_: Type, loads: bool, **more: Any) -> Converter:
        fields = self._fields(type_, loads)
        if type_.form == "class" and loads:
            fields["layout"] = Layout(writable=False)  # it is copied
        return self._converter(fields | more)

    def _parts(self, parts: list[Converter]) -> Fields:
        addresses = self._binary.pin_all([ctypes.addressof(part) for part in parts])
        return {"parts": addresses, "part_count": len(parts)}

    def _fields(self, type_: Type, loads: bool, by_reference: bool = False) -> Fields:
        match type_.form:
            case "void":
                return {"method": Method.NOTHING}
            case "number" if not type_.is_element:
                return _bytes(16, *containers.wide_integer(type_))
            case "number":
                return {"method": Method.NUMBER, "layout": _layout(type_), "size": 32}
            case "duration" | "time point":
                hooks = (
                    functools.partial(hook, type_) for hook in (times.load_one, times.dump_one)
                )
                return _bytes(int(type_.dtype[1:]), *hooks)
            case "char":
                return {"method": Method.CHARACTER}
            case "enum":
                made = self._classes[type_.key]
                fields = {"type": made, "pack": made, "layout": _layout(type_)}
                return {"method": Method.ENUMERATOR} | fields
            case "class":
                slots = self._conversion(type_)
                copy, move = (self._binary.addresses[slot] for slot in (slots.copy, slots.move))
                return self._object(Method.OBJECT, type_) | {"copy": copy, "move": move}
            case "pointer":
                return self._pointer(type_, loads)
            case "array":
                size = _WORD * (len(type_.extents) * (1 + type_.is_strided) + 3)
                fields = {"method": Method.ARRAY, "layout": self._array_layout(type_), "size": size}
                return fields | {"needs_unload": True} | _of_times(type_, loads)
            case "device array":
                size = _WORD * (len(type_.extents) + 1)
                return _bytes(size, functools.partial(devices.on_device, type_), None)
            case "builtin array":
                shape = self._binary.pin_all(list(type_.extents))
                layout = self._array_layout(type_, writable=not type_.const)
                return {"method": Method.BUILTIN_ARRAY, "layout": layout, "shape": shape}
            case "function" if loads and type_.is_function_pointer:
                entry = self._binary.required(self._conversion(type_).build)
                calling = self._converter(self._parts([self._signature(type_.parts[0])]))
                hook = callables.FunctionPointer(type_, self._classes, calling, entry, self._binary)
                return _bytes(_WORD, hook, None)
            case "unique" if type_.is_object_pointer:
                fields = self._object(Method.UNIQUE, type_.parts[0])
                return fields | {"size": _UNIQUE_SIZE, "needs_unload": True}
        return self._glued(type_, loads) | self._library_type(type_, loads, by_reference)

    def _object(self, method: Method, type_: Type) -> Fields:
        kind = ctypes.addressof(self._classes[type_.key]._jit_kind)
        return {"method": method, "kind": kind, "layout": Layout(writable=not type_.const)}

    def _pointer(self, type_: Type, loads: bool) -> Fields:
        target = type_.parts[0]
        if target.form == "class":
            return self._object(Method.OBJECT_POINTER, target)
        if target.form == "char" and (target.const or not loads):
            return {"method": Method.TEXT}
        if target.form == "void":
            return _bytes(_WORD, functools.partial(pointers.any_address, target), pointers.handle)
        if target.form == "pointer":
            inner = (self._part(target, direction) for direction in (True, False))
            listed = pointers.Listed(type_, *map(ctypes.addressof, inner))
            fields = _bytes(_WORD, listed.load, listed.dump)
            return fields | {"write": Write.CONTENTS * loads, "write_back": listed.write_back}
        if loads:
            return {"method": Method.ELEMENTS, "layout": _layout(target, -1, not target.const)}
        return _bytes(_WORD, None, functools.partial(pointers.to_numbers, target))

    def _conversion(self, type_: Type) -> Conversion:
        return self._binary.plan.conversions.get((type_.form, type_.cpp), Conversion())

    def _glued(self, type_: Type, loads: bool) -> Fields:
        slots, required = self._conversion(type_), self._binary.required
        destroy = required(slots.destroy)
        thunk = {"build": required(slots.build)} if loads else {"split": required(slots.split)}
        size = max(required(slots.size), _WORD)
        return thunk | {"size": size, "destroy": destroy, "needs_unload": bool(destroy)}

    def _library_type(self, type_: Type, loads: bool, by_reference: bool) -> Fields:
        if type_.is_object_pointer:
            return self._object(Method.SHARED, type_.parts[0])
        if type_.form == "tensor":
            return {"method": Method.FOREIGN, "unpack": arrays.tensor_address}
        if type_.form in ("function", "callable"):
            return {"method": Method.CALLABLE} | self._callable(type_, loads)
        if type_.holds_numbers or (type_.holds_times and type_.form == "vector"):
            fields = {"method": Method.NUMBERS, "layout": _layout(type_.parts[0], 1)}
            return fields | _of_times(type_, loads)
        method = _METHODS.get(type_.form, Method.PARTS)
        if method == Method.STRING:
            return {"method": method}
        if method == Method.BLOCK:
            layout = self._block_layout(type_, loads, by_reference)
            return {"method": method, "layout": layout} | _of_times(type_, loads)
        if type_.form in ("sparse", "sparse view") and not loads:  # the result has its own arrays
            arrays_ = (
                replace(a, parts=(replace(a.parts[0], const=False),)) for a in type_.parts[:3]
            )
            type_ = replace(type_, parts=(*arrays_, *type_.parts[3:]))
        fields = {"method": method} | self._parts([self._part(p, loads) for p in type_.parts])
        return fields | (containers.hooks(type_, loads) if method == Method.PARTS else {})

    def _array_layout(self, type_: Type, writable: bool = True) -> Layout:
        element, rank = type_.parts[0], len(type_.extents)
        writable = writable and not element.const
        if element.form != "class":
            layout = _layout(element, rank, writable, type_.fortran)
        else:
            bound = self._classes[element.key]
            layout = Layout(b"V", bound._jit_class.size, rank, writable)
            layout.record, layout.alignment = records.dtype_of(bound), bound._jit_class.alignment
        layout.strided = type_.is_strided
        return layout

    def _block_layout(self, type_: Type, loads: bool, by_reference: bool) -> Layout:
        if type_.form == "span" or (loads and type_.form == "matrix view"):
            layout = self._array_layout(type_)
            layout.strided = type_.form == "matrix view"
            return layout
        if loads:
            return _layout(type_.parts[0], len(type_.extents))
        # A matrix comes back as a copy. If C++ meant somebody else's data, a write would be lost.
        return self._array_layout(type_, writable=not by_reference and type_.form != "matrix view")

    def _callable(self, type_: Type, loads: bool) -> Fields:
        if loads:
            fields = self._parts([self._signature(signature) for signature in type_.parts])
            if type_.form == "function":
                fields["unpack"] = functools.partial(
                    callables.native_call, type_.parts[0], self._classes
                )
            return fields
        call = self._conversion(type_).call
        assert call
        return {"pack": lambda found: found and self._closure(call, *found)}

    def _signature(self, signature: Type) -> Converter:
        result, *parameters = signature.parts
        objects = (self._classes[part.key] for part in result.walk() if part.form == "class")
        points = result.points or any(r.aims for made in objects for r in made._jit_memory.regions)
        parts = [self._part(result, True, points=points)]
        for parameter in parameters:
            parts.append(self._part(parameter.value, False, **self._passing(parameter)))
        complain = functools.partial(spelling.refuse_answer, result, self._classes)
        forms = {part.form for parameter in parameters for part in parameter.walk()}
        lends = not forms.isdisjoint(_LENT) or any(parameter.writes for parameter in parameters)
        return self._converter(self._parts(parts) | {"complain": complain, "lends": lends})

    def _passing(self, parameter: Type) -> Fields:
        """How a callback gets it."""
        value = parameter.value
        declared = self._classes[value.key]._jit_class if value.form == "class" else None
        is_borrowed = parameter.writes or (declared and declared.virtuals)
        mode = Mode.BORROW if is_borrowed else Mode.COPY
        fields: Fields = {"mode": mode if parameter.form == "reference" else Mode.MOVE}
        if parameter.writes and value.holds_numbers:
            return fields | {"layout": _layout(value.parts[0], 1, writable=True)}
        if parameter.writes and (value.is_element or value.template == "::std::array"):
            layout = _layout((*value.parts, value)[0], 1, writable=True)
            shape = self._binary.pin_all(list(value.extents or [1]))
            return fields | {
                "method": Method.BUILTIN_ARRAY,
                "layout": layout,
                "shape": shape,
                "type": None,
            }
        if value.form in ("vector", "sequence", "fixed sequence") and value.parts[0].is_element:
            fields["as_array"] = functools.partial(arrays.as_argument, value.parts[0].dtype)
        if declared and parameter.writes and declared.plain and not declared.virtuals:
            memory = declared.memory
            fields["is_flat"] = "builtin array" in memory.contents and not memory.regions
        return fields


def _of_times(type_: Type, loads: bool) -> Fields:
    """The native code sees their counts."""
    if not type_.holds_times:
        return {}
    element, is_copied = type_.parts[0], type_.form == "vector"
    if loads:
        return {
            "check": functools.partial(times.to_ticks, element, not (element.const or is_copied))
        }
    return {"pack": lambda ticks: times.from_ticks(element, ticks.copy() if is_copied else ticks)}


def _writing(value: Type) -> Fields:
    if value.form == "sparse":
        check = functools.partial(sparse.check_changeable, value)
        return {"write": Write.CONTENTS, "check": check, "write_back": sparse.replace_contents}
    if value.form == "string":
        return {"write": Write.CONTENTS, "check": boxes.text_in, "write_back": boxes.replace_text}
    if value.form in CONTAINERS:
        check = functools.partial(writes.check_container, value)
        return {"write": Write.CONTENTS, "check": check, "write_back": writes.replace_contents}
    unbox = writes.unboxed if value.is_object_pointer else None
    reseat = functools.partial(writes.reseat, value)
    return {"write": Write.IF_RESEATED, "check": unbox, "write_back": reseat}


def _bytes(size: int, unpack: Any, pack: Any) -> Fields:
    return {"method": Method.BYTES, "size": size, "unpack": unpack, "pack": pack}


def _layout(element: Type, ndim: int = 0, writable: bool = False, fortran: bool = False) -> Layout:
    return Layout(element.dtype[0].encode(), int(element.dtype[1:]), ndim, writable, fortran)
