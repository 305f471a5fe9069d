// Creates a relationship from the row's columns. The hints keep a plan made for a few nodes good for millions.
MATCH (start:{start} {vid: src}) USING INDEX start:{start}(vid)
MATCH (finish:{end} {vid: dst}) USING INDEX finish:{end}(vid)
CREATE (start)-[:{label} {properties}]->(finish)
