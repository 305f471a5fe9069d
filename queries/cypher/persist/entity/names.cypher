// persist/entity/names: give entities their blended names.
MATCH (t:TmpText)
MATCH (e:Entity {vid: t.vid})
SET e.name = t.text
