// load/remove: delete departed members with their edges.
MATCH (c:TmpChange) WHERE c.gone
MATCH (m:Member {vid: c.vid})
DETACH DELETE m
