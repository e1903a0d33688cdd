"""Pickles of cells and of what they define."""
