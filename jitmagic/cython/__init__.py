"""The Cython front end: translates a cell to C in this process, and builds that."""
