// Gives a node the row's columns.
MATCH (n:{label} {vid: vid}) USING INDEX n:{label}(vid)
SET n += {properties}
