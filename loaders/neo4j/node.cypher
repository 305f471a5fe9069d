// Creates a node from the row's columns.
CREATE (:{label}:Graphres {properties})
