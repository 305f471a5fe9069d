// cluster/refusals: each edge of evidence whose ends stayed apart, with what lies between their clusters:
// `worst` (the lowest tier of any edge), `clash` (two entity types), `quota` (the first limit in the way, or 0).
MATCH (a:TmpCluster)-[e:TMP_TIE]->(b:TmpCluster) WHERE a.label <> b.label
WITH CASE WHEN a.label < b.label THEN a.label ELSE b.label END AS low,
     CASE WHEN a.label < b.label THEN b.label ELSE a.label END AS high,
     min(e.tier) AS worst, collect({src: a.vid, dst: b.vid, tier: e.tier}) AS edges
UNWIND edges AS edge
WITH low, high, worst, edge WHERE edge.tier > 0
MATCH (x:TmpCluster {vid: low})
MATCH (y:TmpCluster {vid: high})
WITH DISTINCT edge.src AS src, edge.dst AS dst, worst, x.type <> '' AND y.type <> '' AND x.type <> y.type AS clash,
     x.quotas AS mine, y.quotas AS theirs
UNWIND mine + theirs AS q
WITH src, dst, worst, clash, q, q IN mine AND q IN theirs AS common, count(*) AS held
RETURN src, dst, worst, clash,
       max(CASE WHEN q > 0 AND common AND held > q % $QUOTA THEN q ELSE 0 END) AS quota
