"""Loads and runs compiled code: Python objects, native output, the crash guard. It never builds."""
