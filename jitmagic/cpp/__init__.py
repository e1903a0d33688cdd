"""The C++ front end: reads a cell, plans its bindings, and emits and compiles their glue."""
