// prune_betweenness/depend: Brandes' dependency of each source on the vertices $hops away, in units of
// 1/$unit. Run for the farthest level but one first, then inwards.
MATCH (s:TmpSuspect)-[p:TMP_PATH]->(u:TmpSuspect)-[:TMP_NEAR]->(w:TmpSuspect), (s)-[q:TMP_PATH]->(w)
WHERE p.hops = $hops AND q.hops = $hops + 1
WITH p, sum(p.paths * ($unit + q.flow) / q.paths) AS flow
SET p.flow = flow
