"""Reads the sources: files into tables (`table`), and tables into records, sightings and scored pairs."""
