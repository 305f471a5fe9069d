// Bulk load a frame. Columns map by position; an edge's first two are the keys of its ends.
COPY `{table}`{columns} FROM $frame
