"""English dates with the day first and a 24-hour clock, in place of Django's "Jan. 2, 2027, 3:04 p.m."."""

DATE_FORMAT = "j M Y"
TIME_FORMAT = "H:i"
DATETIME_FORMAT = "j M Y, H:i"
