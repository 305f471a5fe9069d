// cluster/tiers: the tiers of evidence that there are to apply.
MATCH (:TmpCluster)-[e:TMP_TIE]->(:TmpCluster) WHERE e.tier > 0
RETURN DISTINCT e.tier AS tier
