// cluster/contest_limits: or more of one type or source than its limit, which is quota % $QUOTA.
MATCH (v:TmpVertex) WHERE v.shard = $shard AND v.quota > 0 AND v.live
WITH v.label AS label, v.quota AS quota, count(*) AS held WHERE held > quota % $QUOTA
WITH DISTINCT label
MATCH (head:TmpVertex {vid: label})
SET head.contested = true
RETURN count(*) AS n
