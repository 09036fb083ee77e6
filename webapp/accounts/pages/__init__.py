"""The pages for signing in, and for one's password, one's tokens and the team's people."""
