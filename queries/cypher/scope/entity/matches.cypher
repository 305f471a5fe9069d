// scope/entity/matches: the scored pairs with both ends in scope. (One against may cross components.)
// Fills:   TMP_EDGE.
MATCH (v:TmpVertex)
WITH v.vid AS vid
MATCH (a:Member {vid: vid})-[m:MATCH]->(b:Member)
WITH a.vid AS src, b.vid AS dst, m.score AS score
MATCH (:TmpVertex {vid: dst})
RETURN src AS src, dst AS dst,
       CASE WHEN score = $CERTAIN_SCORE THEN $CERTAIN WHEN score >= 0 THEN $SCORED ELSE $AGAINST END AS tier,
       score AS weight
