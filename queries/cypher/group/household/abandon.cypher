// group/household/abandon: an identifier that is left with no person belongs to no household.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role <> 'record' AND v.live
OPTIONAL MATCH (h:Household {vid: v.label})
WITH v, h WHERE h.vid IS NULL
SET v.live = false
