// persist/entity/pids: give each new entity its PID.
MATCH (t:TmpText)
MATCH (e:Entity {vid: t.vid})
SET e.pid = t.text
