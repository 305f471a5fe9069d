"""What a run gives back: blended entities, changes, output files and the report."""
