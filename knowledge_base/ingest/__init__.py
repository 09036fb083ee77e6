"""Taking in what teams already have: bundles, notes, skills and traces."""
