// scope/reopen: so are refused merges.
MATCH (a:Member)-[r:REFUSED]->(b:Member) WHERE r.level = $level
UNWIND [a.vid, b.vid] AS vid
MATCH (:TmpVertex {vid: vid})
WITH DISTINCT r
DELETE r
