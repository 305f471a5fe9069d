// group/household/identifiers: each kept identifier's edge to its household.
// Fills:   IDENTIFIES.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role <> 'record' AND v.live
RETURN v.vid AS src, v.label AS dst
