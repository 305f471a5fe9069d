// prune_betweenness/breach: mark the head of each component that lost a vertex as moved in round $round.
MATCH (c:TmpVertex) WHERE c.pruned IS NOT NULL
WITH DISTINCT c.label AS label
MATCH (head:TmpVertex {vid: label})
SET head.moved = $round
