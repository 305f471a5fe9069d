// group/entity/vacate: touch the household identifiers of stale people, while the edges are there to follow.
MATCH (e:Entity)-[:SEEN_AT]->(h:Member) WHERE e.stale AND h.touched <> $run
WITH DISTINCT h
SET h.touched = $run
