// group/entity/expire: the entities of the members in scope are stale.
MATCH (v:TmpVertex)
WITH v.vid AS vid
MATCH (:Member {vid: vid})-[:MEMBER_OF]->(e:Entity)
WITH DISTINCT e
SET e.stale = true
