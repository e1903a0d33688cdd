"""jitmagic cache [list|prune|clear]"""

import sys
import time

from ..builder import upkeep
from ..builder.cache import NEVER, Cache, read_entry


def cache(action: str | None) -> None:
    store = Cache()
    if action in ("prune", "clear"):
        if action == "clear" and (background := sys.modules.get("jitmagic.builder.background")):
            background.stop()
        removed = upkeep.prune(store, store.limit if action == "prune" else -1)
        print(f"Removed {len(removed)} entries, {size_text(sum(u.size for u in removed))}.")
    entries = upkeep.survey(store)
    for usage in reversed(entries) if action == "list" else ():
        entry = read_entry(usage.path)
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(usage.last_used))
        used = "never run".ljust(len(used)) if usage.last_used == NEVER else used
        print(f"{used}  {size_text(usage.size):>10}  {entry.label if entry else 'build folder'}")
    total = size_text(sum(usage.size for usage in entries))
    print(f"{store.root}: {len(entries)} entries, {total} of at most {size_text(store.limit)}")


def size_text(size: int) -> str:
    if size >= 2**30:
        return f"{size / 2**30:.1f} GiB"
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.0f} KiB"
