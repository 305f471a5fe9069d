// group/household/groups: one vertex for each group of shard $shard that has a person in it.
// Fills:   Household.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role = 'record'
WITH v.label AS vid, count(*) AS size
MATCH (t:TmpText {vid: vid})
RETURN vid AS vid, t.pid AS pid, size AS size
