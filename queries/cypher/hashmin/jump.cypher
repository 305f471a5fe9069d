// hashmin/jump: pointer jumping. Each vertex takes the label of its label; repeat until none moves.
// Takes:   $round. Writes: label, moved. Returns: how many vertices moved.
MATCH (v:TmpVertex) WHERE v.label <> v.vid
MATCH (up:TmpVertex {vid: v.label}) WHERE up.moved = $round AND up.label <> up.vid
WITH v, min(up.label) AS low
SET v.label = low, v.moved = $round
RETURN count(*) AS n
