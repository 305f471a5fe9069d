// prune_betweenness/loosen: in suspect components, find the records and strong identifiers that no limit
// protects: they have none themselves, and are not linked with an identifier that has.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role <> 'weak' AND v.quota = 0 AND v.live
MATCH (head:TmpVertex {vid: v.label}) WHERE head.size IS NOT NULL
MATCH (v)-[e:TMP_EDGE]-(n:TmpVertex) WHERE e.tier > 0
WITH v, max(CASE WHEN n.role = 'strong' THEN n.quota ELSE 0 END) AS protection WHERE protection = 0
SET v.loose = true
