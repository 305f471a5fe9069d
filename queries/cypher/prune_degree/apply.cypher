// prune_degree/apply: prune the hubs of level $level and release former ones.
MATCH (m:Member)
WHERE m.touched = $run AND m.level = $level AND (m.crowd > 0) <> (coalesce(m.pruned, '') IN ['degree', 'placeholder'])
SET m.pruned = CASE WHEN m.crowd = 0 THEN NULL WHEN m.placeholder THEN 'placeholder' ELSE 'degree' END
