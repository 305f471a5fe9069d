// cluster/vertices: each vertex of the shard's contested components starts as a cluster of its own.
// Fills:   TmpCluster. `bound` is 2 if the cluster carries a hard constraint, 1 if only a score against, else 0.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
MATCH (head:TmpVertex {vid: v.label}) WHERE head.contested
WITH v, CASE WHEN head.mixed THEN v.type ELSE '' END AS type
RETURN v.vid AS vid, v.vid AS label, CASE WHEN v.quota > 0 OR type <> '' THEN 2 ELSE 0 END AS bound,
       CASE WHEN v.role = 'record' THEN 1 ELSE 0 END AS records, type AS type,
       CASE WHEN v.quota > 0 THEN [v.quota * $QUOTA + 1] ELSE [] END AS quotas,
       0 AS choice, 0 AS chose, false AS eager, 0 AS merged
