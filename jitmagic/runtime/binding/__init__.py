"""Makes Python objects from a C++ cell's plan and its loaded binary.

It needs only interface.py and the native module, so an exported package carries a copy.
"""

from typing import Any

native: Any = None  # the module built from native/runtime.c, once that is loaded
