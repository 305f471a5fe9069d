// prune_betweenness/bridges: the candidates that stand between groups. Betweenness must be above
// $branch for each pair of neighbours, which leaves cannot give, and at least $side / 2 for each vertex
// within reach, which one group and a straggler cannot give.
MATCH (c:TmpSuspect)
WHERE c.candidate > 0 AND c.flow > $unit * $branch * c.candidate * (c.candidate - 1)
  AND c.flow >= $unit * $side * c.reach
RETURN c.vid AS vid
