// prune_betweenness/depend: Brandes' dependency of each source on the vertices $hops away, as `flow`, in units of
// 1/$unit. Run for the farthest level but one first, then inwards. Only vertices beyond a candidate matter.
// Fills:   TMP_PATH, with a second edge that has no `paths`, as adding an edge is far cheaper than changing one.
//          The `share`s of a pair's edges add up to (1 + dependency) / paths, which its predecessors inherit.
MATCH (s:TmpSuspect)-[q:TMP_PATH]->(:TmpSuspect)-[:TMP_NEAR]->(u:TmpSuspect)
WHERE q.hops = $hops + 1 AND u.distance < $hops
WITH s, u, sum(q.share) AS share
MATCH (s)-[p:TMP_PATH]->(u) WHERE p.hops = $hops
WITH s.vid AS src, u.vid AS dst, share, sum(p.paths) AS paths
RETURN src AS src, dst AS dst, $hops AS hops, 0 AS paths, share AS share, paths * share AS flow
