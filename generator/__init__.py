"""From a PyTorch model to a verified Ascend C operator. Nothing in this package knows Django."""
