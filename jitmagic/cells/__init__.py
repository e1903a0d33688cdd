"""Only the address that pickles of format 1 name."""
