// prune_betweenness/extend: the vertices first reached at $hops hops, with the number of shortest paths.
// Fills:   TMP_PATH.
MATCH (s:TmpSuspect)-[p:TMP_PATH]->(:TmpSuspect)-[:TMP_NEAR]->(t:TmpSuspect)
WHERE p.hops = $hops - 1 AND s.vid <> t.vid
WITH s, t, sum(p.paths) AS paths
WHERE NOT EXISTS { MATCH (s)-[:TMP_PATH]->(t) }
RETURN s.vid AS src, t.vid AS dst, $hops AS hops, paths AS paths, $unit / paths AS share, 0 AS flow
