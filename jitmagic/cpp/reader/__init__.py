"""Reads C++ with libclang, in a helper process. Only `client` and `requests` run in the kernel."""
