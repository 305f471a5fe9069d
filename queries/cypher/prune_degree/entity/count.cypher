// prune_degree/entity/count: count each touched identifier's neighbours by type, against that type's cap.
// Writes:  crowd and crowded_by, for hubs only: the most numerous type over its cap (ties: first by name).
//          A placeholder is a hub whatever its count.
// Cost:    one pass over the links of touched identifiers.
MATCH (m:Member)-[:LINK]-(n:Member)
WHERE m.touched = $run AND m.role <> 'record' AND m.level = 'entity' AND n.level = 'entity'
WITH m.vid AS vid, CASE WHEN n.role = 'record' THEN '' ELSE n.source END AS type,
     CASE WHEN m.placeholder AND n.role = 'record' THEN 0 ELSE n.cap END AS cap, count(*) AS seen
WHERE seen > cap
WITH vid, max(seen) AS crowd, collect({type: type, seen: seen}) AS crowds
UNWIND crowds AS c
WITH vid, crowd, c WHERE c.seen = crowd
WITH vid, crowd, min(c.type) AS crowded_by
MATCH (hub:Member {vid: vid})
SET hub.crowd = crowd, hub.crowded_by = crowded_by
