"""Chooses the smallest prelude that has what a cell uses."""

from __future__ import annotations

import functools
import os
import re

from . import lexical

INCLUDE = os.path.join(os.path.dirname(__file__), "include")
EVERYTHING = 3

_NAMES = (
    """abs fabs sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow hypot sin cos tan asin acos atan
    atan2 sinh cosh tanh asinh acosh atanh erf erfc tgamma lgamma floor ceil round lround llround
    trunc rint fmod fma fmin fmax copysign isnan isinf isfinite signbit nextafter ldexp frexp size_t
    ptrdiff_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t numeric_limits swap
    exchange forward memcpy memset memmove memcmp strlen strcmp printf fprintf snprintf puts malloc
    calloc free abort exit rand srand isalpha isdigit isalnum isspace tolower toupper is_same_v""",
    """vector array span pair make_pair tuple make_tuple tie get move min max minmax clamp sort
    stable_sort nth_element reverse fill fill_n copy copy_n count count_if find find_if transform
    for_each all_of any_of none_of unique remove remove_if rotate min_element max_element
    lower_bound upper_bound binary_search next_permutation accumulate reduce iota inner_product
    partial_sum gcd lcm numbers begin end size ssize less greater distance back_inserter
    initializer_list bad_alloc""",
    """string string_view to_string stoi stol stod exception runtime_error logic_error out_of_range
    invalid_argument domain_error length_error overflow_error range_error deque list map multimap
    set multiset optional nullopt queue priority_queue stack hash unordered_map unordered_set""",
    """cout cerr cin endl ostream stringstream ostringstream istringstream setw setprecision bitset
    chrono complex function unique_ptr shared_ptr make_unique make_shared mt19937 variant""",
)
_SPECIAL_FUNCTIONS = re.compile(
    r"\b(beta|expint|hermite|riemann_zeta|\w*(laguerre|legendre|ellint_\d|bessel\w*|neumann))[fl]?\s*\("
)
_TIER_OF_NAME = {name: tier for tier, names in enumerate(_NAMES) for name in names.split()}


def header(name: str) -> str:
    return os.path.join(INCLUDE, "jit", name)


def tier(text: str) -> int:
    code, includes = lexical.code_only(text), lexical.includes(text)
    foreign = any(name[0] == '"' or re.search(r"\.h[px]+$", name) for name in includes)
    if foreign or uses_eigen(text) or _SPECIAL_FUNCTIONS.search(code):
        return EVERYTHING
    # A C header adds nothing to the prelude; any other standard one is large.
    standard = [name[1:] for name in includes if re.fullmatch(r"<(\w+|bits/stdc\+\+\.h)", name)]
    tiers = [_tiers_of_headers().get(name, EVERYTHING) for name in standard]
    tiers += [_TIER_OF_NAME.get(n, EVERYTHING) for n in re.findall(r"\bstd\s*::\s*(\w+)", code)]
    if re.search(r"\bnamespace\s+std\b", code):
        tiers += [_TIER_OF_NAME.get(word, 0) for word in lexical.words(code)]
        tiers += [] if standard else [EVERYTHING]
    return max(tiers, default=0)


def macros(tier: int) -> list[str]:
    # GCC would instantiate libstdc++'s special functions, which doubles a small cell's time.
    return [f"JIT_TIER={tier}", *(["_GLIBCXX_BITS_SPECFUN_H"] if tier < EVERYTHING else [])]


def opening_includes(program: str) -> str:
    """The standard headers with which a program starts, if any of them is slow to compile."""
    line = r"\s*#\s*include\s*<(\w+|bits/stdc\+\+\.h)>"
    found = re.match(rf"(?:{line})*", lexical.without_comments(program))
    names = re.findall(line, found[0] if found else "")
    if all(_tiers_of_headers().get(name) == 0 for name in names):
        return ""
    return "".join(f"#include <{name}>\n" for name in names)


def uses_eigen(text: str) -> bool:
    return any(re.match(r".(eigen3/|unsupported/)?Eigen/", name) for name in lexical.includes(text))


def configures_a_library(macro: str) -> bool:
    """Such a macro must come before the prelude. Any other comes after, so that it is shared."""
    return bool(re.match(r"NDEBUG\b|_(?!USE_MATH|CRT_)|EIGEN_|NB_|PYBIND11_", macro))


@functools.cache
def _tiers_of_headers() -> dict[str, int]:
    with open(header("prelude.h")) as file:
        sections = re.split(r"#if JIT_TIER >= \d", file.read())
    return {name: n for n, text in enumerate(sections) for name in re.findall(r"<(\w+)>", text)}
