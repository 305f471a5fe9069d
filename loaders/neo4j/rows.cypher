// The rows of a frame, which arrives as one list a column.
UNWIND range(0, $rows - 1) AS i
WITH {columns}
