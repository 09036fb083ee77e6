// Django admin's <html> has no block for attributes, so the theme is set from here, before the first paint.

document.documentElement.dataset.theme = document.currentScript.dataset.theme;
