// load/count: what the graph holds, to compare with what it should hold.
MATCH (:Member) RETURN 'Member' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:LINK]->(:Member) RETURN 'LINK' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:MATCH]->(:Member) RETURN 'MATCH' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:RULE]->(:Member) RETURN 'RULE' AS name, count(*) AS n
