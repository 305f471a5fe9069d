// prune_degree/forget: clear the crowd of each touched hub of level $level; it is counted again next.
MATCH (m:Member) WHERE m.touched = $run AND m.crowd > 0 AND m.level = $level
SET m.crowd = 0, m.crowded_by = NULL
