"""Loads compiled code and runs it: Python objects, native output, the crash guard. It never builds."""
