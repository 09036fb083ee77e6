"""Runs: their records, the queue that executes them, their pages and their REST endpoints."""
