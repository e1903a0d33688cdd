"""Builds and caches anything that is compiled. It knows no front end."""
