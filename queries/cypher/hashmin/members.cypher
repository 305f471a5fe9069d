// hashmin/members: record each member's component, for analysts and for the next run's scope.
MATCH (v:TmpVertex)
MATCH (m:Member {vid: v.vid}) WHERE m.level = $level AND m.component <> v.label
SET m.component = v.label
