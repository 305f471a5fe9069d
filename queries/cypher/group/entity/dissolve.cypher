// group/entity/dissolve: delete stale entities. Their PIDs come back from the ledger, in `persist`.
MATCH (e:Entity) WHERE e.stale
DETACH DELETE e
