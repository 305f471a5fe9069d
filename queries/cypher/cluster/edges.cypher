// cluster/edges: the edges within those components.
// Fills:   TMP_TIE.
MATCH (c:TmpCluster)
MATCH (a:TmpVertex {vid: c.vid})-[e:TMP_EDGE]->(b:TmpVertex) WHERE a.label = b.label AND b.live
RETURN a.vid AS src, b.vid AS dst, e.tier AS tier, e.weight AS weight
