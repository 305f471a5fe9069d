// hashmin/people: record each person's component at the household level.
MATCH (v:TmpVertex) WHERE v.role = 'record'
MATCH (p:Entity {vid: v.vid}) WHERE p.component <> v.label
SET p.component = v.label
