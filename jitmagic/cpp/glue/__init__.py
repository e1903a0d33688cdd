"""Writes a cell's glue, in the vocabulary of include/jit/glue/cell.h."""
