// prune_betweenness/total: add the batch to each candidate's `flow` (twice its betweenness, as each path is
// seen from both ends) and `reach` (the vertices nearer than $radius).
MATCH (s:TmpSuspect)-[p:TMP_PATH]->(c:TmpSuspect) WHERE c.candidate > 0 AND p.hops < $radius
WITH c, sum(p.flow * s.stride) AS flow, sum(CASE WHEN p.paths > 0 THEN s.stride ELSE 0 END) AS reach
SET c.flow = c.flow + flow, c.reach = c.reach + reach
