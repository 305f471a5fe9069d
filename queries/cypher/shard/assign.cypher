// shard/assign: spread whole components over $shards shards. Labels are hashes, so the spread is even.
MATCH (v:TmpVertex) WHERE v.label % $shards <> 0
SET v.shard = v.label % $shards
