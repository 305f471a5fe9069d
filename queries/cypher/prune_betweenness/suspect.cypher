// prune_betweenness/suspect: only the components that have a candidate are searched.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.candidate IS NOT NULL
WITH DISTINCT v.label AS label
MATCH (head:TmpVertex {vid: label})
SET head.suspect = true
