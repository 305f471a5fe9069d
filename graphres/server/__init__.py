"""`graphres serve`: the HTTP API and the analyst's browser."""
