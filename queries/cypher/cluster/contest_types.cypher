// cluster/contest_types: or records of two entity types.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.type <> ''
WITH v.label AS label, min(v.type) AS one, max(v.type) AS other WHERE one <> other
MATCH (head:TmpVertex {vid: label})
SET head.contested = true, head.mixed = true
RETURN count(*) AS n
