// shard/members: record the shard in which each member of level $level is resolved.
MATCH (v:TmpVertex)
MATCH (m:Member {vid: v.vid}) WHERE m.level = $level AND m.shard <> v.shard
SET m.shard = v.shard
