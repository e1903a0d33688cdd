"""The commands, for the shell and for %jitmagic alike."""
