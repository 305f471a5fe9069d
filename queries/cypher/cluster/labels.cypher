// cluster/labels: each vertex, with the head of its cluster.
MATCH (c:TmpCluster)
RETURN c.vid AS vid, c.label AS label
