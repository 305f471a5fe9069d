// cluster/choose: each cluster picks the best neighbour in tier $tier that the constraints allow.
// Best is the highest mean score over all pairs of records, in the scored tier, and otherwise the heaviest
// edge. Ties go by a hash of the pair, so that equals do not all queue for one cluster, then by vid.
// Writes:  choice, chose = $round, and eager: whether it may join without being chosen back. A cluster
//          that can break no constraint may; in the scored tier it must also have no other neighbour.
// Returns: how many clusters chose. Cost: one pass over the edges between clusters.
MATCH (a:TmpCluster)-[e:TMP_TIE]-(b:TmpCluster)
WHERE (e.tier = $tier OR e.tier < 0) AND a.label <> b.label
WITH a.label AS here, b.label AS there,
     max(CASE WHEN e.tier = $tier THEN e.weight ELSE -1 END) AS heaviest,
     sum(CASE WHEN e.tier = $SCORED OR e.tier = $AGAINST THEN e.weight + $UNSCORED ELSE 0 END) AS total,
     min(e.tier) AS worst
MATCH (x:TmpCluster {vid: here})
MATCH (y:TmpCluster {vid: there})
WITH here, there, x.bound AS bound, x.quotas AS mine, y.quotas AS theirs,
     heaviest >= 0 AND worst <> $CANNOT AND (worst > 0 OR $tier < $WEAK)
       AND ($tier = $MUST OR x.type = '' OR y.type = '' OR x.type = y.type)
       AND ($tier <> $SCORED OR total >= $UNSCORED * x.records * y.records) AS open,
     CASE WHEN $tier = $SCORED THEN total / (x.records * y.records) ELSE heaviest END AS merit
UNWIND mine + theirs AS quota
WITH here, there, bound, open, merit, quota, quota IN mine AND quota IN theirs AS common, count(*) AS held
WITH here, there, bound, open, merit,
     max(CASE WHEN $tier <> $MUST AND quota > 0 AND common AND held > quota % $QUOTA THEN 1 ELSE 0 END) AS over
WITH here, there, bound,
     CASE WHEN open AND over = 0 THEN merit * 1024 + (here % 1021 + there % 1021) % 1021 ELSE -1 END AS rank
WITH here, bound, count(*) AS neighbours, max(rank) AS top, collect({vid: there, rank: rank}) AS offers
WHERE top >= 0
UNWIND offers AS offer
WITH here, bound, neighbours, top, offer WHERE offer.rank = top
WITH here, bound, neighbours, min(offer.vid) AS choice
MATCH (c:TmpCluster {vid: here})
SET c.choice = choice, c.chose = $round,
    c.eager = bound < CASE WHEN $tier < $WEAK THEN 2 ELSE 1 END AND ($tier <> $SCORED OR neighbours = 1)
RETURN count(*) AS n
