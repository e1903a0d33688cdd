"""Cython's global settings, which a user may change from Python, and which change a build."""

import functools
import importlib.util
import sys
from typing import Any

_OPTIONS = "Cython.Compiler.Options"
_PLAIN = (bool, int, str, type(None))
# Cython or we set these during a translation.
_PASSING = ("annotate", "cimport_from_pyx")


def key() -> dict[str, str]:
    """Those that differ from Cython's own. None can, if nothing has imported it."""
    if not hasattr(sys.modules.get(_OPTIONS), "default_options"):
        return {}
    now, original = _settings(vars(sys.modules[_OPTIONS])), _original()
    return {f"Cython's {name}": text for name, text in now.items() if text != original.get(name)}


@functools.cache
def _original() -> dict[str, str]:
    spec = sys.modules[_OPTIONS].__spec__
    assert spec and spec.loader
    fresh = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(fresh)
    return _settings(vars(fresh))


def _settings(module: dict[str, Any]) -> dict[str, str]:
    own = {n: v for n, v in module.items() if n[0] != "_" and isinstance(v, _PLAIN)}
    groups = {
        "option": own,
        "default": module["default_options"],
        "directive": module["_directive_defaults"],
    }
    return {
        f"{group} {name}": repr(value)
        for group, values in groups.items()
        for name, value in values.items()
        if name not in _PASSING
    }
