"""The curators' pages. Each reads a request, calls a plain function and shows the answer."""
