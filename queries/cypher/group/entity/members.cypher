// group/entity/members: each member's edge to its entity.
// Fills:   MEMBER_OF.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
RETURN v.vid AS src, v.label AS dst
