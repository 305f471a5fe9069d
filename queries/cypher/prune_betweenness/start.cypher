// prune_betweenness/start: the paths of one hop that leave batch $batch of $batches of the sources.
// Fills:   TMP_PATH.
MATCH (s:TmpSuspect)-[:TMP_NEAR]->(t:TmpSuspect)
WHERE s.stride > 0 AND (s.vid / 1000000007) % $batches = $batch
RETURN s.vid AS src, t.vid AS dst, 1 AS hops, 1 AS paths, $unit AS share, 0 AS flow
