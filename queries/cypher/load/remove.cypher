// load/remove: delete departed members with their edges.
MATCH (c:TmpChange) WHERE c.gone
WITH c.vid AS vid
MATCH (m:Member {vid: vid})
DETACH DELETE m
