"""Reads one instance of a template. Clang deduces it, from a call that is put as a question."""

from dataclasses import replace

from clang.cindex import Cursor, CursorKind

from ...interface import Function, Name, Parameter, Template, Type
from . import clang
from .description import Description
from .functions import UnboundError, value_of
from .requests import Call, Instance
from .types import CALLABLE

INSTANCE = Name("")

_FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.CXX_METHOD, CursorKind.CONSTRUCTOR)


def read_instance(found: Description, instance: Instance) -> tuple[Type | None, list[Cursor], str]:
    """Returns the class if it is one, the declarations that it was made from, and any refusal."""
    template, parse = instance.template, found.parse
    questions = [_question(template, call) for call in instance.calls]
    answers = [parse.answer(question) for question in questions]
    # With too small a prelude, the wrong call could be the first to work.
    for call in instance.calls:
        signature = parse.type_of(f"void({', '.join(call.arguments or ())})")
        found.types.lacks_a_header |= not (signature and found.types(signature))
    for call, answer in zip(instance.calls, answers, strict=True):
        if answer is None:
            continue
        try:
            if template.role == "class":
                return _read_class(found, answer)
            return None, _read_function(found, template, call, answer), ""
        except UnboundError as error:
            return None, [], str(error)
    return None, [], parse.refusal(questions[0]) or "C++ finds no such instance"


def uses_callables(instance: Instance) -> bool:
    return any(CALLABLE in cpp for call in instance.calls for cpp in call.arguments or ())


def _callee(template: Template, call: Call) -> str:
    has_brackets = call.explicit or (
        template.role == "class" and template.parameters and call.arguments is None
    )
    return f"{template.cpp}<{', '.join(call.explicit)}>" if has_brackets else template.cpp


def _owner(template: Template) -> str:
    """The class of a member template, which is the type of its first parameter."""
    return template.overloads[0][1][0].type.target.cpp


def _expression(template: Template, call: Call) -> str:
    callee, values = _callee(template, call), list(map(value_of, call.arguments or ()))
    if call.arguments is None:
        return f"&{_owner(template)}::{callee}" if template.role == "method" else f"&{callee}"
    if template.role == "operator":
        return template.cpp.format(*values)
    if template.role == "method":
        callee = f"{values.pop(0)}.{callee}"
    elif template.role == "constructor":
        values.pop(0)
    return f"{callee}({', '.join(values)})"


def _question(template: Template, call: Call) -> str:
    if template.role == "class" and call.arguments is None:
        return _callee(template, call)
    return f"decltype({_expression(template, call)})"


def _read_class(found: Description, answer: Cursor) -> tuple[Type, list[Cursor], str]:
    type_ = found.types(answer.underlying_typedef_type.get_canonical())
    if type_.form not in ("class", "enum") or found.types.obstacle(type_):
        raise UnboundError(f"{type_.shown} is no class that Python can hold")
    question = f"char[sizeof({type_.cpp})]"
    if not found.parse.answer(question):
        raise UnboundError(found.parse.refusal(question))
    found.want(type_, 0)
    return type_, [found.types.originals[type_.cpp].get_declaration()], ""


def _read_function(
    found: Description, template: Template, call: Call, answer: Cursor
) -> list[Cursor]:
    references = clang.descendants(answer, CursorKind.CALL_EXPR, CursorKind.DECL_REF_EXPR)
    targets = [r.referenced for r in references if r.referenced and r.referenced.kind in _FUNCTIONS]
    targets = [target for target in targets if target.spelling != "passed"]
    if any(CALLABLE in cpp for cpp in call.arguments or ()):  # its calls show once it is used
        found.parse.answer(f"void NAME() {{ (void)({_expression(template, call)}); }};")
    if template.role == "operator":
        function = _operator(found, template, call, answer)
    elif targets and template.role != "class":
        owner = None
        if template.role != "function" and (known := found.parse.type_of(_owner(template))):
            owner = found.types(known)
        cpp = template.cpp if template.role == "constructor" else _callee(template, call)
        function = found.signatures.read([targets[0]], INSTANCE, template.role, cpp, owner)
        count = len(function.parameters if call.arguments is None else call.arguments)
        is_plain = targets[0].kind == CursorKind.FUNCTION_DECL or targets[0].is_static_method()
        is_whole = count == len(function.parameters) and cpp.startswith("::")
        function = replace(
            function,
            parameters=function.parameters[:count],
            addressable=function.addressable and is_plain and is_whole,
            fixed_arity=call.arguments is not None,
        )
    else:
        raise UnboundError("C++ calls no function for it")
    found.add_function(function, targets[0] if targets else answer, 1)
    return targets


def _operator(found: Description, template: Template, call: Call, answer: Cursor) -> Function:
    """C++ may rewrite the expression, so it is bound as it was asked."""
    written = found.parse.type_of(f"void({', '.join(call.arguments or ())})")
    result = found.types(answer.underlying_typedef_type.get_canonical())
    operands = found.types(written).parts[1:] if written else ()
    if obstacle := "".join(map(found.types.obstacle, (result, *operands))):
        raise UnboundError(obstacle)
    parameters = tuple(map(Parameter, ("self", "other"), operands, strict=False))
    return Function(INSTANCE, "operator", template.cpp, parameters, result)
