"""From a finished run to a draft card, built only from our templates and the judge's typed fields."""
