"""Makes Python objects from what a C++ cell's glue describes.

It needs nothing else of jitmagic but the native module, so an exported package carries a copy.
"""

from typing import Any

native: Any = None  # the module built from native/runtime.c, once that is loaded
