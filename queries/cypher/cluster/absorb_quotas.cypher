// cluster/absorb_quotas: and the limited members of the one bound cluster that can have joined it.
// `quotas` has a token, quota * $QUOTA + i, for the i-th member under each limit. Two clusters then break a
// limit of n just when one holds some token i and the other token n + 1 - i, which `choose` can test cheaply.
MATCH (x:TmpCluster) WHERE x.merged = $round AND x.bound = 2 AND size(x.quotas) > 0
MATCH (head:TmpCluster {vid: x.label})
UNWIND head.quotas + x.quotas AS token
WITH head.vid AS vid, token / $QUOTA AS quota, count(*) AS held
UNWIND range(1, CASE WHEN held < quota % $QUOTA THEN held ELSE quota % $QUOTA END) AS i
WITH vid, collect(quota * $QUOTA + i) AS quotas
MATCH (c:TmpCluster {vid: vid})
SET c.quotas = quotas
