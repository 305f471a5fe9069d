// prune_betweenness/survey: look one hop further, both for the nearest candidate and for `ball`, an upper
// bound on how many vertices a search would reach. Run once for each hop of the radius.
MATCH (s:TmpSuspect)-[:TMP_NEAR]->(n:TmpSuspect)
WITH s, sum(n.ball) AS around, min(n.distance) AS nearest
SET s.ball = CASE WHEN around >= s.size THEN s.size ELSE around + 1 END,
    s.distance = CASE WHEN nearest < s.distance THEN nearest + 1 ELSE s.distance END
