"""For -a: each line's assembly, and what became of each loop."""
