// cluster/relabel: label each vertex of a contested component with the smallest vid in its cluster.
MATCH (c:TmpCluster)
WITH c.label AS head, min(c.vid) AS label, collect(c.vid) AS vids
UNWIND vids AS vid
MATCH (v:TmpVertex {vid: vid}) WHERE v.label <> label
SET v.label = label
