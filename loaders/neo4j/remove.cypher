// Stands in for DETACH DELETE on a node that analysts can see. If a relationship of theirs holds on to it,
// the node is set aside as a GraphresFormer instead, and `restore` puts it back when its member or PID returns.
CALL ({node}) {
  MATCH ({node})-[ours:{types}]-(:Graphres)
  DELETE ours
}
WITH {node}, EXISTS { ({node})--() } AS held
FOREACH (_ IN CASE WHEN held THEN [] ELSE [1] END | DELETE {node})
FOREACH (_ IN CASE WHEN held THEN [1] ELSE [] END |
  SET {node}:GraphresFormer, {node} = {node} {.pid, .kind, .source, .id}
  REMOVE {node}:Member:Entity:Household)
