"""The C++ front end: finds a cell's declarations, writes their glue, and loads the result."""
