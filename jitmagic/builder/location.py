"""Where the cache is. Loading the extension asks this, and so it imports little."""

import os

import platformdirs

FORMAT = "jitmagic-v1"


def cache_root() -> str:
    """All that we make is below this folder, whatever else is beside it."""
    chosen = os.environ.get("JITMAGIC_CACHE_DIR")
    location = os.path.expanduser(chosen) if chosen else platformdirs.user_cache_dir("jitmagic")
    return os.path.join(os.path.abspath(location), FORMAT)
