// rank/flow: one round of PopRank. Each entity gets $unit, and 85% of what flows to it: from each entity that refers
// to it, the share `weight` / `total` of that one's score. Scores only grow, and all are read before any is written.
// Writes:  score, where it grows by more than one part in $precision. Returns: how many did. Repeat until none does.
// Cost:    one pass over the edges.
MATCH (a:TmpRanked)-[f:TMP_FLOW]->(b:TmpRanked)
WITH b, sum(a.score / f.total * f.weight + a.score % f.total * f.weight / f.total) AS inflow
WITH b, $unit + inflow / 20 * 17 AS score
WHERE score - b.score > b.score / $precision
SET b.score = score
RETURN count(*) AS n
