// graph/count: what the analysts' graph holds, to compare with what it should hold.
MATCH (:Member) RETURN 'Member' AS name, count(*) AS n
UNION ALL MATCH (:Entity) RETURN 'Entity' AS name, count(*) AS n
UNION ALL MATCH (:Household) RETURN 'Household' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:LINK]->(:Member) RETURN 'LINK' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:MATCH]->(:Member) RETURN 'MATCH' AS name, count(*) AS n
UNION ALL MATCH (:Member)-[:MEMBER_OF]->(:Entity) RETURN 'MEMBER_OF' AS name, count(*) AS n
