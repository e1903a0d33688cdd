"""jitmagic export: a named cell as an ordinary project, which needs no jitmagic."""
