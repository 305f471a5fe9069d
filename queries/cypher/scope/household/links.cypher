// scope/household/links: touched people and the identifiers that they keep.
// Fills:   TMP_EDGE.
MATCH (p:Entity)-[k:KEEPS]->(h:Member) WHERE p.touched = $run
RETURN p.vid AS src, h.vid AS dst, CASE WHEN h.role = 'weak' THEN $WEAK ELSE $STRONG END AS tier, k.count AS weight
