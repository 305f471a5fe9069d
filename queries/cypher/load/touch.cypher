// load/touch: mark the ends of changed edges as touched by run $run.
MATCH (c:TmpChange) WHERE NOT c.gone
WITH c.vid AS vid
MATCH (m:Member {vid: vid})
SET m.touched = $run
