// prune_degree/household/touch_kept: mark the identifiers that touched people keep. Runs before and after
// they choose again, so that both the homes they leave and those they join come into scope.
MATCH (p:Entity)-[:KEEPS]->(h:Member) WHERE p.touched = $run AND h.touched <> $run
WITH DISTINCT h
SET h.touched = $run
