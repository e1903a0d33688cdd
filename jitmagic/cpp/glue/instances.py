"""Glue for one instance of a template."""

from __future__ import annotations

from dataclasses import replace

from ..lexical import literal
from ..model import Class, Function
from ..request import Instance
from .cells import Writer, aliases, exported
from .functions import declared, defaults, forwarded, names
from .script import Place, call


def bind_instance(writer: Writer, instance: Instance) -> None:
    candidates = [
        (place, item)
        for place, item in exported(writer.cell.root, Place())
        if item.template
        and place.path_of(item.name) == instance.path
        and getattr(item, "defined", True)
    ]
    place, template = candidates[instance.overload]
    if isinstance(template, Class):
        writer.bind_instance(place, template, instance.explicit)
        return
    assert isinstance(template, Function)
    callee = place.cpp_of(template.name)
    callee += f"<{', '.join(instance.explicit)}>" if instance.explicit else ""
    listed, values, kept = [], [], []
    for index, type_ in enumerate(instance.arguments):
        parameter = template.parameters[min(index, len(template.parameters) - 1)]
        if type_ is None:  # left out, before one that was given by keyword
            values.append(parameter.default)
        else:
            listed.append(declared(type_ or parameter.type, f"jit_{index}_"))
            values.append(forwarded(f"jit_{index}_"))
            default = "" if type_ else parameter.default
            name = "" if "..." in parameter.type else parameter.name
            kept.append(replace(parameter, name=name, default=default if instance.whole else ""))
    lambda_ = (
        f"[]({', '.join(listed)}) -> decltype(auto) {{ return {callee}({', '.join(values)}); }}"
    )
    statement = aliases(template, instance.explicit)
    statement += call(
        "function", *map(literal, (instance.path, names(kept), template.doc)), f"+{lambda_}"
    )
    statement += defaults(replace(template, parameters=kept), False)
    writer.script.add(place, instance.path, template, [statement])
