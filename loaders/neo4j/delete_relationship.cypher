// Deletes the relationship between the row's ends that has its other columns.
MATCH (start:{start} {vid: src}) USING INDEX start:{start}(vid)
MATCH (finish:{end} {vid: dst}) USING INDEX finish:{end}(vid)
MATCH (start)-[r:{label} {properties}]->(finish)
DELETE r
