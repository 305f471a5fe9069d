// group/household/groups: one vertex for each group of shard $shard that has a person in it.
// Fills:   Household.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role = 'record'
WITH v.label AS vid, count(*) AS size
RETURN vid AS vid, size AS size
