// group/household/people: each person's edge to their household.
// Fills:   LIVES_IN.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role = 'record'
RETURN v.vid AS src, v.label AS dst
