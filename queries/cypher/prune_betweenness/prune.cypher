// prune_betweenness/prune: prune the candidates that stand between groups. Betweenness must be above
// $branch for each pair of neighbours, which leaves cannot give, and at least $side / 2 for each vertex
// within reach, which one group and a straggler cannot give.
// Returns: how many were pruned.
MATCH (c:TmpSuspect)
WHERE c.candidate > 0 AND c.flow > $unit * $branch * c.candidate * (c.candidate - 1)
  AND c.flow >= $unit * $side * c.reach
MATCH (v:TmpVertex {vid: c.vid})
SET v.live = false, v.pruned = 'betweenness'
RETURN count(*) AS n
