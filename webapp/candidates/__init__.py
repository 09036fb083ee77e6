"""The entrances for an outside author's candidates: plain functions, and REST and MCP over them."""
