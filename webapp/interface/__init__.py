"""The language and the theme of the pages."""
