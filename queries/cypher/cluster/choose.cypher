// cluster/choose: each cluster picks the best neighbour in tier $tier that the constraints allow.
// Best is the highest mean score over the pairs of records, in the scored tier, and otherwise the heaviest
// edge. Unscored pairs count only up to $MOST_PAIRS in all. Ties go by a hash of the pair, so that equals do
// not all queue for one cluster, then by vid. Merits count in steps of $grain.
// Writes:  choice, chose = $round, and eager: whether it may join without being chosen back. A cluster
//          that can break no constraint may; in the scored tier it must also have no other neighbour.
// Returns: how many clusters chose.
// Cost:    one pass over the edges between clusters. (`total` matters in the scored tier alone; the modulus
//          leaves scores as they are, and keeps the weights of links from overflowing it.)
MATCH (a:TmpCluster)-[e:TMP_TIE]->(b:TmpCluster)
WHERE (e.tier = $tier OR e.tier < 0) AND a.label <> b.label
WITH CASE WHEN a.label < b.label THEN a.label ELSE b.label END AS low,
     CASE WHEN a.label < b.label THEN b.label ELSE a.label END AS high,
     max(e.weight) AS heaviest, sum(e.weight % $SCORE_SPAN + $UNSCORED) AS total,
     count(*) AS scored, min(e.tier) AS worst, max(e.tier) AS best
WHERE best > 0 AND worst <> $CANNOT AND (worst > 0 OR $tier < $WEAK) AND ($tier <> $SCORED OR total > 0)
MATCH (x:TmpCluster {vid: low})
WITH low, high, heaviest, total, scored, x.quotas AS mine, x.type AS type, x.records AS records
MATCH (y:TmpCluster {vid: high})
WITH low, high, heaviest, total, mine, type, y,
     CASE WHEN records * y.records <= $MOST_PAIRS THEN records * y.records
          WHEN scored < $MOST_PAIRS THEN $MOST_PAIRS ELSE scored END AS pairs
WITH low, high,
     CASE WHEN $tier <> $MUST AND type <> '' AND y.type <> '' AND type <> y.type THEN -1
          WHEN $tier <> $MUST AND size(mine) > 0
            AND any(t IN mine WHERE (t + t / $QUOTA % $QUOTA + 1 - 2 * (t % $QUOTA)) IN y.quotas) THEN -1
          WHEN $tier <> $SCORED THEN heaviest
          WHEN total < $UNSCORED * pairs THEN -1
          ELSE total / pairs END AS merit
WITH low, high, (CASE WHEN merit < 0 THEN -1 ELSE merit / $grain END) * 1024 + (low % 1021 + high % 1021) % 1021 AS rank
UNWIND [low, high] AS here
WITH here, count(*) AS neighbours, max(rank) AS top, collect({vid: low - here + high, rank: rank}) AS offers
WHERE top >= 0
UNWIND offers AS offer
WITH here, neighbours, top, offer WHERE offer.rank = top
WITH here, neighbours, min(offer.vid) AS choice
MATCH (c:TmpCluster {vid: here})
SET c.choice = choice, c.chose = $round,
    c.eager = CASE WHEN $tier = $SCORED THEN c.bound = 0 AND neighbours = 1
                   WHEN $tier < $WEAK THEN c.bound < 2 ELSE c.bound = 0 END
RETURN count(*) AS n
