// Deletes all our nodes of one label.
MATCH (n:{label}:Graphres)
DETACH DELETE n
