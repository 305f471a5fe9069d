// hashmin/hook: each vertex that moved in the last round sends its label across its edges, to the vertex
// that heads the neighbour's tree, which takes the lowest that it is sent.
// Takes:   $round, from 1. Writes: label, moved. Returns: how many trees were hooked.
// Cost:    one pass over the frontier's edges. Whole trees move at once, so rounds grow with log(size).
MATCH (a:TmpVertex)-[:TMP_EDGE]-(b:TmpVertex)
WHERE a.moved = $round - 1 AND a.label < b.label
WITH b.label AS head, min(a.label) AS low
MATCH (h:TmpVertex {vid: head})
SET h.label = low, h.moved = $round
RETURN count(*) AS n
