// prune_betweenness/nominate: find the weak identifiers that might bridge groups: those that join a loose
// vertex to another record or strong identifier and, above $large vertices, those with no protected neighbour.
// Where limits keep all its neighbours apart anyway, a shared identifier is left to go to its main user.
// Also left: an end of a must-link, and one whose component is too small for it to score $branch.
// Writes:  candidate, the identifier's degree. Returns: how many.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role = 'weak' AND v.live
MATCH (head:TmpVertex {vid: v.label}) WHERE head.size IS NOT NULL
MATCH (v)-[e:TMP_EDGE]-(n:TmpVertex) WHERE e.tier > 0
WITH v.vid AS vid, head.size AS size, count(*) AS degree, min(e.tier) AS firmest,
     sum(CASE WHEN n.role = 'weak' THEN 0 ELSE 1 END) AS firm, sum(CASE WHEN n.loose THEN 1 ELSE 0 END) AS loose
WHERE firmest > $MUST AND degree > 1 AND (size - 1) * (size - 2) > $branch * degree * (degree - 1)
  AND ((firm > 1 AND loose > 0) OR (size > $large AND firm = loose))
MATCH (c:TmpVertex {vid: vid})
SET c.candidate = degree
RETURN count(*) AS n
