// Deletes the relationship between the row's ends.
MATCH (start:{start} {vid: src}) USING INDEX start:{start}(vid)
MATCH (finish:{end} {vid: dst}) USING INDEX finish:{end}(vid)
MATCH (start)-[r:{label}]->(finish)
DELETE r
