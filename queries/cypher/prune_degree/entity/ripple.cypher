// prune_degree/entity/ripple: an identifier that becomes a hub, or stops being one, changes the edges of
// all its neighbours. One that stays a hub changes nothing.
MATCH (m:Member)-[:LINK]-(n:Member)
WHERE m.touched = $run AND m.level = 'entity' AND (m.crowd > 0) <> (coalesce(m.pruned, '') IN ['degree', 'placeholder'])
  AND n.touched <> $run AND n.level = 'entity'
WITH n, count(*) AS hubs
SET n.touched = $run
