"""The daily run (`run`), and what it shares with repairs (`rebuild`)."""
