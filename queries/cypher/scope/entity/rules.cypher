// scope/entity/rules: the must-links and cannot-links with both ends in scope.
// Fills:   TMP_EDGE.
MATCH (a:Member)-[r:RULE]->(b:Member)
MATCH (:TmpVertex {vid: a.vid})
MATCH (:TmpVertex {vid: b.vid})
RETURN a.vid AS src, b.vid AS dst, CASE WHEN r.same THEN $MUST ELSE $CANNOT END AS tier, 0 AS weight
