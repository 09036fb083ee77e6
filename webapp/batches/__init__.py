"""Many tasks launched at once, and the table of their results."""
