"""The pages for finding and reading cards."""
