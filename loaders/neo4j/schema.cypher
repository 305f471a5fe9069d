// Indexes and constraints, made once. docs/graph.md lists the labels and their properties.
// Every node of ours also has the label Graphres, which is how we tell it from the database's own.
CREATE CONSTRAINT graphres_owner IF NOT EXISTS FOR (n:GraphresOwner) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_member IF NOT EXISTS FOR (n:Member) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_entity IF NOT EXISTS FOR (n:Entity) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_household IF NOT EXISTS FOR (n:Household) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_vertex IF NOT EXISTS FOR (n:TmpVertex) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_suspect IF NOT EXISTS FOR (n:TmpSuspect) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_cluster IF NOT EXISTS FOR (n:TmpCluster) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_prior IF NOT EXISTS FOR (n:TmpPrior) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_group IF NOT EXISTS FOR (n:TmpGroup) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_counted IF NOT EXISTS FOR (n:TmpCounted) REQUIRE n.vid IS UNIQUE;
CREATE CONSTRAINT graphres_ranked IF NOT EXISTS FOR (n:TmpRanked) REQUIRE n.vid IS UNIQUE;
CREATE INDEX graphres_member_id IF NOT EXISTS FOR (n:Member) ON (n.id);
CREATE INDEX graphres_entity_pid IF NOT EXISTS FOR (n:Entity) ON (n.pid);
CREATE INDEX graphres_household_pid IF NOT EXISTS FOR (n:Household) ON (n.pid);
CALL db.awaitIndexes()
