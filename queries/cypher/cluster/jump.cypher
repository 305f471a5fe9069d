// cluster/jump: pointer jumping, until every vertex is labelled with the head of its cluster.
// Returns: how many vertices moved.
MATCH (c:TmpCluster) WHERE c.label <> c.vid
MATCH (up:TmpCluster {vid: c.label}) WHERE up.merged = $round
WITH c, min(up.label) AS head
SET c.label = head
RETURN count(*) AS n
