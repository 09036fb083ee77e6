"""From scheduled loop nests to source: TileLang kernels, and the Python that launches them."""
