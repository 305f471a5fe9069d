// Deletes the node with the row's vid.
MATCH (n:{label} {vid: vid}) USING INDEX n:{label}(vid)
{remove}
