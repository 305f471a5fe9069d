// scope/household/spread: touch every person who shares an old component with a touched identifier.
MATCH (h:Member) WHERE h.touched = $run AND h.level = 'household'
WITH DISTINCT h.component AS component
MATCH (p:Entity) WHERE p.component = component AND p.touched <> $run
WITH p, count(*) AS n
SET p.touched = $run
