// load/touch: mark the ends of changed edges as touched by run $run.
MATCH (c:TmpChange) WHERE NOT c.gone
MATCH (m:Member {vid: c.vid})
SET m.touched = $run
