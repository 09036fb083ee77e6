"""The files that describe a run, each rendered from its state alone."""
