// group/household/dissolve: delete the remaining households of the people in scope.
MATCH (p:Entity)-[:LIVES_IN]->(h:Household) WHERE p.touched = $run
WITH DISTINCT h
DETACH DELETE h
