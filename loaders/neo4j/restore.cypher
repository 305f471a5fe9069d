// Each node that was set aside takes the place of its successor: the node with its PID, or its source and ID.
// So the analysts' own relationships are never touched, and stay with the member or PID that they were made for.
MATCH (former:GraphresFormer)
CALL (former) {
  CALL (former) {
    MATCH (n:Entity {pid: former.pid}) RETURN n
    UNION ALL MATCH (n:Household {pid: former.pid}) RETURN n
    UNION ALL MATCH (n:Member {id: former.id}) WHERE n.source = former.source RETURN n
  }
  CALL (former, n) {
    MATCH (n)-[r]->(other)
    CREATE (former)-[moved:$(type(r))]->(other) SET moved = properties(r)
    DELETE r
  }
  CALL (former, n) {
    MATCH (n)<-[r]-(other)
    CREATE (former)<-[moved:$(type(r))]-(other) SET moved = properties(r)
    DELETE r
  }
  WITH former, n, properties(n) AS values, labels(n) AS names
  DELETE n
  SET former = values, former:$(names)
  REMOVE former:GraphresFormer
} IN TRANSACTIONS OF 1000 ROWS
