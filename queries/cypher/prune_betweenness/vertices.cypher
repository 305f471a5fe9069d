// prune_betweenness/vertices: the vertices of those components.
// Fills:   TmpSuspect. `distance` is to the nearest candidate; it starts beyond $radius.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
MATCH (head:TmpVertex {vid: v.label}) WHERE head.suspect
RETURN v.vid AS vid, coalesce(v.candidate, 0) AS candidate, head.size AS size, 1 AS ball,
       CASE WHEN v.candidate IS NULL THEN $radius ELSE 0 END AS distance, 0 AS stride, 0 AS flow, 0 AS reach
