"""Comments on a run, and the decision to accept or reject it."""
