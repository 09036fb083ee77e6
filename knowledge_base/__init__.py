"""Knowledge cards: an OKF bundle on disk, its search, and what runs learn."""
