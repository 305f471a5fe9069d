// cluster/absorb_quotas: and the limited members of the one bound cluster that can have joined it.
MATCH (x:TmpCluster) WHERE x.merged = $round AND x.bound = 2 AND any(quota IN x.quotas WHERE quota > 0)
MATCH (head:TmpCluster {vid: x.label})
WITH head, head.quotas + x.quotas AS quotas
SET head.quotas = quotas
