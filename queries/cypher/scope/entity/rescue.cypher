// scope/entity/rescue: a must-link outranks pruning. A hub at its end gets a group, though its links stay cut.
MATCH (m:Member)-[r:RULE]-(:Member) WHERE r.same AND m.crowd > 0
MATCH (v:TmpVertex {vid: m.vid})
WITH DISTINCT v
SET v.live = true
