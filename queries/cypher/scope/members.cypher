// scope/members: every member of level $level that shares its old component with a touched one.
// Both ends of each changed edge are touched and a prior group lies within one old component, so this one
// hop is the closure over old edges, new edges and prior groups.
// Fills:   TmpVertex. A hub is there, to be reported, but is not live.
MATCH (t:Member) WHERE t.touched = $run AND t.level = $level
WITH DISTINCT t.component AS component
MATCH (m:Member) WHERE m.component = component AND m.level = $level
RETURN m.vid AS vid, m.vid AS label, 0 AS moved, 0 AS shard, m.role AS role,
       m.source AS source, m.type AS type, m.quota AS quota, m.shared AS shared, m.crowd = 0 AS live
