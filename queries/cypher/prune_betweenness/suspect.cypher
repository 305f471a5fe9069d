// prune_betweenness/suspect: a component with a candidate is suspect.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.candidate IS NOT NULL
WITH DISTINCT v.label AS label
MATCH (head:TmpVertex {vid: label})
SET head.suspect = true
