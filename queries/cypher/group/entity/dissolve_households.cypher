// group/entity/dissolve_households: delete the households of stale people; the next level forms them again.
MATCH (e:Entity)-[:LIVES_IN]->(h:Household) WHERE e.stale
WITH DISTINCT h
DETACH DELETE h
