// scope/household/people: touched people, who play the part that records play at the entity level.
// Fills:   TmpVertex.
MATCH (p:Entity) WHERE p.touched = $run AND p.type = 'person'
RETURN p.vid AS vid, p.vid AS label, 0 AS moved, 0 AS shard, 'record' AS role,
       '' AS source, '' AS type, 0 AS quota, 'most' AS shared, true AS live
