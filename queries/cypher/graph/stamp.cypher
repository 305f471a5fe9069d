// graph/stamp: which store and run the graph reflects, and whether work on it has finished.
MATCH (r:GraphresRun)
RETURN r.store AS store, r.run AS run, r.token AS token, r.state AS state
