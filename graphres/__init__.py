"""Identity resolution in a graph database, with IDs that survive merges and splits."""
