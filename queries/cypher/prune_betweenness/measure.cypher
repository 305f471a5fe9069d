// prune_betweenness/measure: record the size of each component that is large enough to hold a bridge.
// Takes:   $shard, $smallest. Returns: how many there are.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
WITH v.label AS label, count(*) AS size WHERE size >= $smallest
MATCH (head:TmpVertex {vid: label})
SET head.size = size
RETURN count(*) AS n
