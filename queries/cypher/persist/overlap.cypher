// persist/overlap: what each group of shard $shard shares with each prior group.
// Fills:   TMP_OVERLAP, from the vertex that heads the group. `weight` orders by shared anchors, then shared
//          members, each counted up to 2^21 - 1. `claim` breaks its ties for whoever held the PID first.
MATCH (v:TmpVertex)-[h:TMP_HELD]->(p:TmpPrior) WHERE v.shard = $shard
WITH v.label AS src, p.vid AS dst, sum(h.anchors) AS anchors, sum(h.members) AS members, min(h.since) AS since
WITH src, dst, anchors, since,
     CASE WHEN anchors < 2097152 THEN anchors ELSE 2097151 END * 2097152
       + CASE WHEN members < 2097152 THEN members ELSE 2097151 END AS weight
RETURN src AS src, dst AS dst, anchors AS anchors, weight AS weight, weight * 2097152 - since AS claim
