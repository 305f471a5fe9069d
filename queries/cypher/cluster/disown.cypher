// cluster/disown: prune each identifier with shared = "nobody" that is the weaker end of a refused link.
// Returns: how many were pruned. The caller then clusters again without them.
MATCH (a:TmpCluster)-[e:TMP_TIE]-(b:TmpCluster) WHERE e.tier > $MUST AND a.label <> b.label
MATCH (v:TmpVertex {vid: a.vid}) WHERE v.shared = 'nobody'
MATCH (w:TmpVertex {vid: b.vid})
WHERE (w.role = 'record' OR (w.role = 'strong' AND (v.role = 'weak' OR (v.quota = 0 AND w.quota > 0))))
  AND NOT EXISTS { MATCH (v)-[rule:TMP_EDGE]-(:TmpVertex) WHERE rule.tier = $MUST }
WITH v, count(*) AS claims
SET v.live = false, v.pruned = 'shared'
RETURN count(*) AS n
