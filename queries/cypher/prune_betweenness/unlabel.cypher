// prune_betweenness/unlabel: the vertices under those heads start HashMin again, as the frontier of $round.
MATCH (v:TmpVertex) WHERE v.label <> v.vid
MATCH (head:TmpVertex {vid: v.label}) WHERE head.moved = $round
WITH v, count(*) AS n
SET v.label = v.vid, v.moved = $round
