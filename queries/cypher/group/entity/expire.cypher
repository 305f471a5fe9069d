// group/entity/expire: the entities of the members in scope are stale.
MATCH (v:TmpVertex)
MATCH (:Member {vid: v.vid})-[:MEMBER_OF]->(e:Entity)
WITH DISTINCT e
SET e.stale = true
