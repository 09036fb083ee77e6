"""The jobs of a diagnosis. `examine` runs no submitted code, and none of them runs the candidate's Python."""
