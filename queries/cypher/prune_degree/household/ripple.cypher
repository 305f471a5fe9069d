// prune_degree/household/ripple: touch the people of an identifier that becomes a hub, or stops being one.
MATCH (p:Entity)-[:SEEN_AT]->(h:Member)
WHERE h.touched = $run AND (h.crowd > 0) <> (coalesce(h.pruned, '') = 'degree') AND p.touched <> $run
WITH p, count(*) AS hubs
SET p.touched = $run
