// load/bereave: an entity that loses a member is stale, even if no other member is left to say so.
MATCH (c:TmpChange) WHERE c.gone
MATCH (:Member {vid: c.vid})-[:MEMBER_OF]->(e:Entity)
WITH DISTINCT e
SET e.stale = true
