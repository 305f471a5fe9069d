// load/count: what the graph holds, to compare with what it should hold.
MATCH (:Member) RETURN 'Member' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:LINK]->() RETURN 'LINK' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:MATCH]->() RETURN 'MATCH' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:RULE]->() RETURN 'RULE' AS name, count(*) AS n
