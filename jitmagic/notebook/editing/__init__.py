"""Serves a cell that is still being typed. Nothing here loads or runs its code."""
