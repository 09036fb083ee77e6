"""The authors of candidates other than the compiler, and what they need."""
