// cluster/refusals: each edge of evidence whose ends stayed apart, with what lies between their clusters:
// `worst` (the lowest tier of any edge), `clash` (two entity types), `quota` (a limit in the way, or 0).
MATCH (a:TmpCluster)-[e:TMP_TIE]->(b:TmpCluster) WHERE a.label <> b.label
WITH CASE WHEN a.label < b.label THEN a.label ELSE b.label END AS low,
     CASE WHEN a.label < b.label THEN b.label ELSE a.label END AS high,
     min(e.tier) AS worst, collect({src: a.vid, dst: b.vid, tier: e.tier}) AS edges
UNWIND edges AS edge
WITH low, high, worst, edge WHERE edge.tier > 0
MATCH (x:TmpCluster {vid: low})
WITH high, worst, edge, x.type AS type, x.quotas AS mine
MATCH (y:TmpCluster {vid: high})
WITH DISTINCT edge.src AS src, edge.dst AS dst, worst, type <> '' AND y.type <> '' AND type <> y.type AS clash,
     mine, y.quotas AS theirs
UNWIND mine + [0] AS t
RETURN src, dst, worst, clash,
       max(CASE WHEN (t + t / $QUOTA % $QUOTA + 1 - 2 * (t % $QUOTA)) IN theirs THEN t / $QUOTA ELSE 0 END) AS quota
