// scope/entity/matches: the scored pairs with both ends in scope. (One against may cross components.)
// Fills:   TMP_EDGE.
MATCH (v:TmpVertex)
MATCH (a:Member {vid: v.vid})-[m:MATCH]->(b:Member)
MATCH (:TmpVertex {vid: b.vid})
RETURN a.vid AS src, b.vid AS dst,
       CASE WHEN m.score = $CERTAIN_SCORE THEN $CERTAIN WHEN m.score >= 0 THEN $SCORED ELSE $AGAINST END AS tier,
       m.score AS weight
