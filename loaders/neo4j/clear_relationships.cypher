// Deletes all our relationships of one type. They go first, as one hub could have too many for a transaction.
MATCH (:{start})-[r:{label}]->(:{end})
DELETE r
