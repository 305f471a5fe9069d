// scope/pardon: prunings that depend on the whole component are decided again within the scope.
MATCH (m:Member) WHERE m.pruned IS NOT NULL AND m.crowd = 0 AND m.level = $level
MATCH (:TmpVertex {vid: m.vid})
SET m.pruned = NULL
