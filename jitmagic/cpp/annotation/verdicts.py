"""What became of each loop. A verdict comes from the instructions, and advice from trying it."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable

from ...options import Options
from ...product import Row
from ...runtime.loader import demangled
from .listing import Listing

Try = Callable[[frozenset[str]], Listing]  # with these options turned on
_GOOD, _NEUTRAL, _SLOW = -1.0, 0.0, 0.3
_MATHEMATICS = re.compile(r"(a?(sin|cos|tan)h?|exp\w*|log\w*|pow|erfc?|cbrt|hypot|atan2|sincos)f?")
# The compilers' words, and ours.
_REASONS = {
    "dependence|dependent memory|alias|array bounds": (
        "a step may use an element that an earlier step wrote"
    ),
    "control flow": "it branches, so its steps cannot be done together",
    "number of (loop )?iterations": "the compiler cannot tell beforehand how many steps it takes",
    "unsupported use|reduction|def-use cycle": "each step needs the result of the last",
    "profitable|worthwhile|beneficial": "the compiler expects no gain from vectors",
    "not supported": "the CPU has no vector form of one of its operations",
}


def rows(options: Options, listed: Try) -> list[Row]:
    listed = functools.cache(listed)
    listing = listed(frozenset())
    texts = _by_line(listing)
    verdicts = {start: _verdict(start, options, listed) for start in listing.spans}
    return [
        (line, "\n".join(texts[line]), *verdicts.get(line, ("", _NEUTRAL)))
        for line in sorted(texts.keys() | verdicts.keys())
    ]


def _by_line(listing: Listing) -> dict[int, list[str]]:
    listed = [
        (one.line, text)
        for code in listing.functions
        for one in code
        for text in (*(f"{label}:" for label in one.labels), f"    {one.text}")
    ]
    found = defaultdict(list)
    readable = demangled("\n".join(text for _, text in listed)).split("\n")
    for (line, _), text in zip(listed, readable, strict=False):
        found[line].append(text)
    return found


def _verdict(start: int, options: Options, listed: Try) -> tuple[str, float]:
    listing = listed(frozenset())
    if widths := [loop.width for loop in listing.loops[start] if loop.is_vectorised]:
        return f"vectorised, {max(widths)}", _GOOD
    if any(listing.loops[inner] for inner in listing.spans[start] if inner > start):
        return "", _NEUTRAL  # the loop inside it does the work
    if not listing.loops[start]:
        return _without_a_loop(listing, start), _NEUTRAL
    if options.debug or options.optimize not in ("3", "fast"):
        return f"not vectorised: build it without {'--debug' if options.debug else '-O'}", _SLOW
    return f"not vectorised: {_advice(start, options, listed)}", _SLOW


def _without_a_loop(listing: Listing, start: int) -> str:
    code = listing.instructions(start)
    if calls := [one.callee for one in code if one.callee.startswith("mem")]:
        return f"the compiler replaced it with {calls[0]}(), which is as fast as can be"
    if code:
        return "the compiler unrolled it, or worked out its result"
    return "no code: the compiler removed it, or nothing uses it yet"


def _advice(start: int, options: Options, listed: Try) -> str:
    loops = listed(frozenset()).loops[start]
    unused = frozenset(name for name in ("fast_math", "unchecked") if not getattr(options, name))

    def helps(names: frozenset[str]) -> bool:
        return bool(names) and any(loop.is_vectorised for loop in listed(names).loops[start])

    calls = [one.callee for loop in loops for one in loop.instructions if one.callee]
    if not helps(unused):
        return _obstacle(listed(unused), start)
    if helps(unused - {"fast_math"}):
        return "the index check keeps this loop scalar; once it is right, try --unchecked"
    cause = "it follows the floating-point rules to the letter"
    if function := next(filter(_MATHEMATICS.fullmatch, calls), ""):
        cause = f"{function.replace('sincos', 'sin')}() takes one number at a time"
    elif any(loop.sums for loop in loops):
        cause = "this sum runs in order"
    if helps(unused - {"unchecked"}):
        return f"{cause}; --fast-math lets it use vectors"
    return f"{cause}, and its index is checked; --fast-math with --unchecked lets it use vectors"


def _obstacle(listing: Listing, start: int) -> str:
    """`listing` was made with every option that could have helped."""
    loops = listing.loops[start]
    code = [one for loop in loops for one in loop.instructions]
    if calls := [one.callee.removeprefix("__wrap_") for one in code if one.callee]:
        if any(
            re.search("^_Z(nw|na)|realloc|malloc|alloc_(insert|append)", name) for name in calls
        ):
            return "it allocates memory, as a container does when it grows"
        name = re.sub(r"<.*>|\(.*", "", demangled(calls[0]))
        return f"it calls {name.rpartition(' ')[2].rpartition('::')[2]}()"
    if any(re.match(r"[ius]?div[lq]? ", one.text) for one in code):
        return "the CPU cannot divide several integers at once"
    if loops and all(loop.exits > 1 for loop in loops):
        return "it can stop early, so its steps cannot be done together"
    remarks = listing.remarks(start)
    found = (reason for pattern, reason in _REASONS.items() if re.search(pattern, remarks))
    return next(found, "the compiler found no way to do several steps at once")
