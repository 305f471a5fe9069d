// prune_betweenness/edges: their edges, once in each direction.
// Fills:   TMP_NEAR.
MATCH (s:TmpSuspect)
MATCH (a:TmpVertex {vid: s.vid})-[e:TMP_EDGE]-(b:TmpVertex) WHERE e.tier > 0
WITH DISTINCT a.vid AS src, b.vid AS dst
RETURN src AS src, dst AS dst
