// scope/entity/rules: the must-links and cannot-links with both ends in scope.
// Fills:   TMP_EDGE.
MATCH (a:Member)-[r:RULE]->(b:Member)
WITH a.vid AS src, b.vid AS dst, r.same AS same
MATCH (:TmpVertex {vid: src})
WITH src, dst, same
MATCH (:TmpVertex {vid: dst})
RETURN src AS src, dst AS dst, CASE WHEN same THEN $MUST ELSE $CANNOT END AS tier, 0 AS weight
