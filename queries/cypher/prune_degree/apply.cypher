// prune_degree/apply: prune the hubs of level $level and release former ones.
MATCH (m:Member)
WHERE m.touched = $run AND m.level = $level AND (m.crowd > 0) <> (coalesce(m.pruned, '') = 'degree')
SET m.pruned = CASE WHEN m.crowd > 0 THEN 'degree' ELSE NULL END
