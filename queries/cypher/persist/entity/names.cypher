// persist/entity/names: rename entities whose records were edited.
MATCH (t:TmpText)
MATCH (e:Entity {vid: t.vid})
SET e.name = t.name
