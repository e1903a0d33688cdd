"""Keeps alive what C++ points to, and lets go of the rest. See docs/architecture.md."""
