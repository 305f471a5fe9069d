// cluster/merge: clusters that chose each other merge, and eager ones join their choice. However many
// come together, at most two carry constraints, and those two were checked against each other.
// Writes:  label, merged = $round.
MATCH (x:TmpCluster) WHERE x.chose = $round
MATCH (y:TmpCluster {vid: x.choice})
WHERE (y.choice = x.vid AND (x.bound < y.bound OR (x.bound = y.bound AND x.vid > y.vid)))
   OR (y.choice <> x.vid AND x.eager)
SET x.label = x.choice, x.merged = $round
