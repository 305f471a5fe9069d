// load/bereave: an entity that loses a member is stale, even if no other member is left to say so.
MATCH (c:TmpChange) WHERE c.gone
WITH c.vid AS vid
MATCH (:Member {vid: vid})-[:MEMBER_OF]->(e:Entity)
WITH DISTINCT e
SET e.stale = true
