// load/household/touch: mark the household identifiers of the people formed in run $run.
MATCH (p:Entity)-[:SEEN_AT]->(h:Member) WHERE p.touched = $run AND h.touched <> $run
WITH DISTINCT h
SET h.touched = $run
