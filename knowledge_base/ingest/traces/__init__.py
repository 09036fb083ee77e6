"""From another tool's trace.md to draft cards: outline, clauses, lessons, drafts, filing."""
