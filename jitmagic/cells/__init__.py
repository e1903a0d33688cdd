"""Running a cell of either language, and what follows: its name, its templates, its pickles."""
