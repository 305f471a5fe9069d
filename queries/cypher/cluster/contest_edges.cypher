// cluster/contest_edges: a component is contested if it holds a cannot-link or a score against.
// Takes:   $shard. Returns: how many components are.
MATCH (a:TmpVertex)-[e:TMP_EDGE]->(b:TmpVertex) WHERE e.tier < 0 AND a.shard = $shard AND a.label = b.label
WITH DISTINCT a.label AS label
MATCH (head:TmpVertex {vid: label})
SET head.contested = true
RETURN count(*) AS n
