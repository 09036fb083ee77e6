"""From a model and one case to an ATen graph whose sizes and numbers are run-time values."""
