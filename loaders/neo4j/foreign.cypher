// Finds a node with one of our labels that we did not create.
MATCH (n:{label}) WHERE NOT n:Graphres
RETURN 1 LIMIT 1
