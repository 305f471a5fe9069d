// persist/entity/pids: give entities the PIDs that they inherit.
MATCH (t:TmpText)
MATCH (e:Entity {vid: t.vid})
SET e.pid = t.pid
