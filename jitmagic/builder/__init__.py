"""Builds and caches anything that is compiled. It knows neither kind of cell."""
