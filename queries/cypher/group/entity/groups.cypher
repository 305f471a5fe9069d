// group/entity/groups: one vertex for each group of shard $shard. A group with no record is a person.
// Fills:   Entity.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.live
WITH v.label AS vid, count(*) AS size, max(v.type) AS type
MATCH (t:TmpText {vid: vid})
RETURN vid AS vid, t.pid AS pid, t.name AS name, CASE WHEN type = '' THEN 'person' ELSE type END AS type, size AS size,
       vid AS component, $run AS touched, false AS stale
