// prune_betweenness/nominate: find the weak identifiers that might bridge groups: those seen with several
// strong identifiers of one type (or several records), and any in a component above $large vertices.
// Left alone: an end of a must-link; one whose neighbours a limit will keep apart anyway, so that it can go
// to its main user; and one whose component is too small for it to score $branch.
// Writes:  candidate, the identifier's degree. Returns: how many.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.role = 'weak' AND v.live
MATCH (head:TmpVertex {vid: v.label}) WHERE head.size IS NOT NULL
MATCH (v)-[e:TMP_EDGE]-(n:TmpVertex) WHERE e.tier > 0
WITH v.vid AS vid, head.size AS size, CASE WHEN n.role = 'record' THEN '' ELSE n.source END AS type,
     count(*) AS seen,
     sum(CASE WHEN n.role = 'weak' THEN 0 ELSE 1 END) AS firm,
     sum(CASE WHEN n.role <> 'record' AND n.quota > 0 THEN 1 ELSE 0 END) AS settled,
     max(CASE WHEN e.tier = $MUST THEN 1 ELSE 0 END) AS must
WITH vid, size, sum(seen) AS degree, max(firm) AS rivals, sum(settled) AS limited, max(must) AS pinned
WHERE pinned = 0 AND degree > 1 AND (size - 1) * (size - 2) > $branch * degree * (degree - 1)
  AND ((rivals > 1 AND rivals > limited) OR (size > $large AND limited = 0))
MATCH (c:TmpVertex {vid: vid})
SET c.candidate = degree
RETURN count(*) AS n
