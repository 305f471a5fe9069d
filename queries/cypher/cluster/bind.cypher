// cluster/bind: mark the ends of cannot-links and of scores against.
MATCH (c:TmpCluster)-[e:TMP_TIE]-(:TmpCluster) WHERE e.tier < 0 AND c.bound < 2
WITH c, max(CASE WHEN e.tier = $CANNOT THEN 2 ELSE 1 END) AS bound
SET c.bound = bound
