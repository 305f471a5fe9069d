// prune_betweenness/measure: record the size of each suspect component: one with several strong identifiers
// of one type, or over $large vertices. One of fewer than $smallest cannot hold a bridge.
// Takes:   $shard. Returns: how many there are.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
WITH v.label AS label, CASE WHEN v.role = 'strong' THEN v.source ELSE '' END AS type, count(*) AS n
WITH label, sum(n) AS size, max(CASE WHEN type = '' THEN 0 ELSE n END) AS rivals
WHERE size >= $smallest AND (rivals > 1 OR size > $large)
MATCH (head:TmpVertex {vid: label})
SET head.size = size
RETURN count(*) AS n
