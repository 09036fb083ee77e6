"""One container for each run, with the default sandbox inside it. docs/containers.md is the manual."""
