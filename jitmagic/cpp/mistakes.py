"""The mistakes that newcomers to C++ make. All of this follows the compiler's verdict."""

import re
from collections.abc import Callable
from dataclasses import replace

from ..diagnostic import CELL, Diagnostic
from ..errors import CompileError
from ..mistakes import Hint, explained, is_about_syntax, undeclared
from ..recipe import Recipe
from . import lexical

_ON_A_CONST = re.compile("but method is not marked const")
_REMOVE_CONST = "It is const here. To change it, remove const from its declaration."
_MARK_CONST = f"{_REMOVE_CONST} If the method changes nothing, write const after its parameters."
_OPERAND = "no match for 'operator|invalid operands"
# fmt: off
_HINTS = [
    Hint("unary '\\*'|indirection requires", r"\w *\*\* *\w", "C++ has no **. Write std::pow(x, n), or x * x."),
    Hint("invalid operands.*(double|float)", r"\^", "In C++, ^ is not a power. Write std::pow(x, n), or x * x."),
    Hint("invalid operands.*(double|float)", "%", "% is for integers. For other numbers, write std::fmod(x, y)."),
    Hint(_OPERAND, r"cout *>>", "Output goes into the stream: std::cout << x."),
    Hint(_OPERAND, r"cin *<<", "Input comes out of the stream: std::cin >> x."),
    Hint(f"{_OPERAND}|overloaded function", r"[^<]< *(std::)?endl", "Write << before endl."),
    Hint("overloaded function", r"<< *(std::)?end\b", "The end of a line is endl."),
    Hint("overloaded function|names template|use of function template", "", "A name here is taken for a function. Call it with (), or, if you meant a variable, declare it first."),
    Hint("expected", r'<< *"[^"]*" *\w|<< *\w+ +"', "Put << between the things to print."),
    Hint(f"({_OPERAND}).*ostream", "<<", "A stream cannot print this type. Print its elements or fields one by one."),
    Hint(f"({_OPERAND}).*string.*'(int|long|double)", r"\+", "Turn the number into text first, with std::to_string(n)."),
    Hint(f"({_OPERAND}).*operand types are ('.*') and \\2|invalid operands.*\\(('.*') and \\3|call to .*std::less", r"sort|min|max", "Give that type an operator<, or pass a function that compares two of them."),
    Hint("no matching function", r"\bsort\( *(\w+) *\)", r"It takes two iterators: std::sort(\1.begin(), \1.end())."),
    Hint("no matching function", r"\b(min|max)\(", r"Both arguments of \1 must have one type. Convert one, or name the type: std::\1<double>(a, b)."),
    Hint("(deleted|hash).*unordered_(map|set)|unordered_(map|set).*(deleted|hash)|hash function must", "", "The key's type needs a std::hash and an operator==. A std::map needs only an operator<."),
    Hint("(construct|deleted).*unique_ptr", "", "A unique_ptr cannot be copied. Hand it over with std::move."),
    Hint("'construct_at'", "push_back", "An element cannot be made from this. If it is a unique_ptr, hand it over with std::move."),
    Hint("member named 'append'", "", "A vector grows with push_back."),
    Hint("::size' from|::length' from|must be called|non-static member function", r"\.(size|length)\b(?! *\()", r"\1 is a function: write \1()."),
    Hint("passing 'const (?!std::).*'this'|'this' argument .* 'const (?!std::)", "", _MARK_CONST),
    Hint("read-only|const value|discards qualifiers|'const std::", "", _REMOVE_CONST),
    Hint("string", r"'\w\w+'", "Text goes in double quotes. Single quotes are for one character."),
    Hint("'len'", r"\blen\((\w+)\)", r"Write \1.size()."),
    Hint("'(True|False)'", "", "C++ spells them true and false."),
    Hint("'None'", "", "C++ has nullptr for a pointer, and std::nullopt for an optional."),
    Hint("'elif'|expected", r"\belif\b", "Write else if."),
    Hint("'print'", "", "Write std::cout << x << std::endl, or use printf."),
    Hint("'def'", "", "This is Python. A C++ function starts with its type: double f(double x) { return x + 1; }"),
    Hint("preprocessing directive", r"^\s*# ", "In C++ a comment starts with //."),
    Hint("expected", r"\bfor +\(?(\w+) +in\b", r"Write for (int \1 = 0; \1 < n; \1++), or for (auto \1 : items)."),
    Hint("expected|redefinition", r"\bfor *\([^;]*,[^;]*,[^;]*\)", "The three parts of a for are separated by semicolons."),
    Hint("No such file|not found", r"<(iostream|vector|iomanip|fstream)\.h>", r"Write <\1>, without .h."),
]
# A program has only the headers that it includes.
_HEADERS = {
    "algorithm": "sort reverse find count min_element max_element fill copy",
    "cmath": "sqrt pow exp log sin cos tan fabs floor ceil round M_PI",
    "cstdio": "printf scanf puts",
    "cstdlib": "rand srand malloc free exit",
    "fstream": "ifstream ofstream",
    "iomanip": "setw setprecision setfill",
    "iostream": "cout cin cerr endl",
    "memory": "unique_ptr shared_ptr make_unique make_shared",
    "numeric": "accumulate iota",
    "sstream": "stringstream istringstream ostringstream",
    "string": "string to_string getline stoi stod",
} | {name: name for name in ["array", "deque", "list", "map", "queue", "set", "stack", "unordered_map", "vector"]}
# fmt: on
# What the compiler says of a library's insides.
_NOISE = re.compile(
    r" \{aka '[^']*'\}| \(aka '[^']*'\)| \[with .*\](?=')| in '[^']*(?:__|jit::)[^']*'(?= \(operand)|"
    r"(?<=read-only location) '.*(?:__|jit::|operator).*'|, std::(?:allocator|default_delete)<[^<>]*> ?"
)


def explain(
    error: CompileError,
    recipe: Recipe,
    is_program: bool = False,
    is_in_std: Callable[[str], bool] = lambda name: False,
) -> CompileError:
    lines = recipe.numbered_source.split("\n")
    code = lexical.blanked(recipe.numbered_source).split("\n")

    def at(error: Diagnostic, line: int, column: int, message: str) -> Diagnostic:
        return Diagnostic("error", message or error.message, CELL, line, column, lines[line - 1])

    def improved(error: Diagnostic) -> Diagnostic:
        error = replace(error, message=_NOISE.sub("", error.message))
        if any(_ON_A_CONST.search(note.message) for note in error.notes):
            return replace(error, hint=_REMOVE_CONST)
        if place := _undefined(error, code):
            return at(error, *place, "")
        if error.file != CELL or not error.source:
            return error
        if found := _early_semicolon(error, code):
            return at(error, *found)
        if is_about_syntax(error) and (found := _odd_brace(code) or _lost_semicolon(error, code)):
            return at(error, *found)
        if is_program and (hint := _missing_include(undeclared(error), recipe.source)):
            return replace(error, message=error.message.split("; did you")[0], notes=(), hint=hint)
        return _with_a_name(error, code, is_in_std) if undeclared(error) else error

    return explained(error, _HINTS, improved)


def _undefined(error: Diagnostic, code: list[str]) -> tuple[int, int] | None:
    """The linker knows no lines, so this finds where the name is first written."""
    name = re.fullmatch(
        r"'(?:[^(]*::)?(\w+)(?:\[.*\])?(?:\(.*)?' is used but not defined", error.message
    )
    for number, line in enumerate(code, 1) if name else ():
        if name and (found := re.search(rf"\b{name[1]}\b", line)):
            return number, found.start() + 1
    return None


def _lost_semicolon(error: Diagnostic, code: list[str]) -> tuple[int, int, str] | None:
    """GCC notices it at the start of the next statement."""
    is_first = not code[error.line - 1][: error.column - 1].strip()
    if not (is_first and re.match("expected (.*';'|initializer) before", error.message)):
        return None
    number = max((n for n in range(1, error.line) if code[n - 1].strip()), default=0)
    last = code[number - 1].rstrip()
    is_open = number and not last.endswith((";", "{")) and not last.lstrip().startswith("#")
    return (number, len(last) + 1, "expected ';' at the end of this line") if is_open else None


def _early_semicolon(error: Diagnostic, code: list[str]) -> tuple[int, int, str] | None:
    """One that cuts an `if` or a function off from its body is noticed after it."""
    if re.match("'else' without|expected expression", error.message) and "else" in error.source:
        heads = r".*\bif *\(.*\) *(;) *\{?\s*$"
    elif error.message.startswith("expected unqualified-id"):
        heads = r"\w.*\) *(;)\s*(\{\s*)?$"
    else:
        return None
    for number in range(error.line, 0, -1):
        found = re.match(heads, code[number - 1])
        if found and "".join(code[number - 1 :])[found.end(1) :].lstrip().startswith("{"):
            return number, found.end(1), "remove this ';', which cuts off the body after it"
    return None


def _missing_include(name: str, source: str) -> str:
    header = next((header for header, names in _HEADERS.items() if name in names.split()), "")
    if not header or header in lexical.library_includes([source]):
        return ""
    return f"A program includes what it uses. For {name}, add: #include <{header}>"


def _odd_brace(code: list[str]) -> tuple[int, int, str] | None:
    """If the braces do not pair up, the indentation shows which one was left alone."""
    surplus = sum(line.count("{") - line.count("}") for line in code)
    if not surplus or any(re.match(r'\s*#\s*(if|define)|.*"$', line) for line in code):
        return None
    opened: list[tuple[int, int, int]] = []
    for number, line in enumerate(code, 1):
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        for brace in re.finditer("[{}]", line):
            if brace[0] == "{":
                opened.append((number, brace.start() + 1, indent))
                continue
            start, column, depth = opened.pop() if opened else (0, 0, -1)
            leads = not line[: brace.start()].strip()
            if surplus > 0 and leads and indent < depth:
                return start, column, "this '{' has no '}' to close it"
            if surplus < 0 and (not start or (leads and indent > depth)):
                return number, brace.start() + 1, "this '}' has no '{' to close"
    return (*opened[-1][:2], "this '{' has no '}' to close it") if opened else None


def _with_a_name(
    error: Diagnostic, code: list[str], is_in_std: Callable[[str], bool]
) -> Diagnostic:
    name = undeclared(error)
    plain, _, guess = error.message.partition("; did you mean ")
    above, below = "\n".join(code[: error.line - 1]), "\n".join(code[error.line :])
    if is_in_std(name) and guess != f"'{name}'?" and f"std::{name}" not in error.source:
        return replace(error, message=f"{plain}; did you mean 'std::{name}'?", notes=())
    hint = ""
    if re.search(rf"(?m)^\w[\w:<>, *&]*[ *&]{name} *\(.*\{{", below):
        hint = f"C++ reads from the top. Move {name} above this function, or declare it there."
    elif owner := _class_of_method(code[: error.line], name):
        hint = f"A method that is defined outside its class needs the class's name: {owner}"
    elif re.search(rf"\b(int|long|double|float|auto|size_t|bool) +{name}\b", above):
        hint = f"A variable exists only inside the braces or the loop where it is declared. Declare {name} earlier."
    elif re.match(rf"\s*{name} *=[^=]", error.source):
        hint = f"A new variable needs a type, as in: double {name} = ..."
    elif re.match(rf"\w[\w:<> ]* \w+\((.*, *)?{name} *[,)]", error.source):
        hint = f"Each parameter needs a type, as in: double {name}"
    # A library has a near miss for every short word.
    is_wild = (hint or len(name) < 3) and guess.strip("'?") not in lexical.words("\n".join(code))
    return replace(replace(error, message=plain, notes=()) if is_wild else error, hint=hint)


def _class_of_method(code: list[str], member: str) -> str:
    """As in Account::total, if the last function is named like a method of a class with `member`."""
    text = "\n".join(code)
    functions = re.findall(r"(?m)^\w[\w:<>, *&]*[ *&](\w+) *\(", text)
    for name, body in re.findall(r"(?ms)^(?:class|struct) (\w+)(.*?)\};", text):
        if functions and {member, functions[-1]} <= lexical.words(body):
            return f"{name}::{functions[-1]}"
    return ""
