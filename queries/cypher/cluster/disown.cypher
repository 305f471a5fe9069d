// cluster/disown: prune each identifier with shared = "nobody" that is the weaker end of a refused link,
// unless a must-link holds it.
// Returns: how many were pruned. The caller then clusters again without them.
MATCH (a:TmpCluster)-[e:TMP_TIE]-(b:TmpCluster) WHERE e.tier = $MUST OR (e.tier > $MUST AND a.label <> b.label)
WITH a.vid AS here, b.vid AS there, e.tier AS tier
MATCH (v:TmpVertex {vid: here}) WHERE v.shared = 'nobody'
WITH here, there, tier, v.role AS role, v.quota AS quota
MATCH (w:TmpVertex {vid: there})
WHERE tier = $MUST OR w.role = 'record' OR (w.role = 'strong' AND (role = 'weak' OR (quota = 0 AND w.quota > 0)))
WITH here, min(tier) AS firmest WHERE firmest > $MUST
MATCH (shared:TmpVertex {vid: here})
SET shared.live = false, shared.pruned = 'shared'
RETURN count(*) AS n
