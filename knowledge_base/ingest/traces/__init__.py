"""From a trace.md to draft cards: outline, clauses, following, lessons, drafts, filing."""
