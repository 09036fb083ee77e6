"""Who may use the server: sign-in, API tokens and the first administrator."""
