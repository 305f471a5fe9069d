// prune_betweenness/members: record on the members what has been pruned within the scope.
MATCH (v:TmpVertex) WHERE v.pruned IS NOT NULL
MATCH (m:Member {vid: v.vid})
SET m.pruned = v.pruned
