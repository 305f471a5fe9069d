// scope/entity/links: the links within the scope, hubs aside, each in its tier (graphres/steps/tiers.py).
// Fills:   TMP_EDGE.
MATCH (v:TmpVertex)
WITH v.vid AS vid
MATCH (a:Member {vid: vid})-[l:LINK]->(b:Member)
WHERE a.level = 'entity' AND b.level = 'entity' AND a.crowd = 0 AND b.crowd = 0
RETURN a.vid AS src, b.vid AS dst,
       CASE WHEN a.role = 'weak' AND b.role = 'weak' THEN $WEAK_PAIR
            WHEN a.role = 'weak' OR b.role = 'weak' THEN $WEAK
            WHEN a.role = 'strong' AND b.role = 'strong' THEN $STRONG_PAIR
            WHEN (a.role = 'strong' AND a.quota > 0) OR (b.role = 'strong' AND b.quota > 0) THEN $LIMITED
            ELSE $STRONG END AS tier,
       l.priority AS weight
