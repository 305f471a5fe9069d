// cluster/absorb: each head takes on the records and constraints of the clusters that joined it in $round.
MATCH (x:TmpCluster) WHERE x.merged = $round AND (x.records > 0 OR x.bound > 0)
WITH x.label AS label, sum(x.records) AS records, max(x.bound) AS bound, max(x.type) AS type
MATCH (head:TmpCluster {vid: label})
SET head.records = head.records + records,
    head.bound = CASE WHEN bound > head.bound THEN bound ELSE head.bound END,
    head.type = CASE WHEN head.type = '' THEN type ELSE head.type END
