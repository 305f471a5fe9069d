// Dropping a table frees its pages; deleting its rows would not.
DROP TABLE IF EXISTS `{table}`
