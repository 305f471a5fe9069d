// prune_betweenness/sample: choose the sources: vertices whose paths can cross a candidate. Where a search
// could reach more than $exact vertices, one source in `stride` stands for them all, which keeps the work
// linear in the component's size.
// Writes:  stride (0: not a source). Returns: a bound on the paths that all searches will find.
MATCH (s:TmpSuspect) WHERE s.distance < $radius AND s.vid % (1 + (s.ball - 1) / $exact) = 0
SET s.stride = 1 + (s.ball - 1) / $exact
RETURN sum(s.ball) AS n
