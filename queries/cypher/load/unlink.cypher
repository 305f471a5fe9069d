// load/unlink: delete the edges of each pair that changed. The pair's current edges are loaded afresh.
MATCH (a:Member)-[:TMP_STALE]->(b:Member)
MATCH (a)-[e:LINK|MATCH|RULE]->(b)
DELETE e
