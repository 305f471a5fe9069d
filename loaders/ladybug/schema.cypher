// Every table of the embedded engine. `vid` is a member's stable hash; a group takes the smallest among its members.

// The analysts' graph, which docs/graph.md explains.
CREATE NODE TABLE GraphresRun(vid INT64 PRIMARY KEY, store STRING, run INT64, token STRING, state STRING);
CREATE NODE TABLE Member(
  vid INT64 PRIMARY KEY, kind STRING, source STRING, id STRING,
  component INT64, shard INT64, pruned STRING, label INT64, in_scope BOOL);
CREATE NODE TABLE Entity(vid INT64 PRIMARY KEY, pid STRING, type STRING, size INT64, name STRING, rank DOUBLE);
CREATE NODE TABLE Household(vid INT64 PRIMARY KEY, pid STRING, size INT64);

CREATE REL TABLE LINK(FROM Member TO Member, count INT64, first_seen TIMESTAMP, last_seen TIMESTAMP);
CREATE REL TABLE `MATCH`(FROM Member TO Member, score INT64);
CREATE REL TABLE RULE(FROM Member TO Member, same BOOL, decision INT64);
CREATE REL TABLE REFUSED(FROM Member TO Member, level STRING, reason STRING);
CREATE REL TABLE MEMBER_OF(FROM Member TO Entity);
CREATE REL TABLE LIVES_IN(FROM Entity TO Household);
CREATE REL TABLE IDENTIFIES(FROM Member TO Household);
CREATE REL TABLE REFERS_TO(FROM Entity TO Entity, relation STRING);

// Working tables. Each holds one shard of the scope, while a step needs it.

// prune_degree: from identifiers to their neighbours, with each neighbour's type and how many of it make a hub.
CREATE NODE TABLE TmpCounted(vid INT64 PRIMARY KEY);
CREATE REL TABLE TMP_SEEN(FROM TmpCounted TO TmpCounted, type STRING, cap INT64);

// hashmin: `moved` is the last round in which the label changed.
CREATE NODE TABLE TmpVertex(vid INT64 PRIMARY KEY, label INT64, moved INT64);
CREATE REL TABLE TMP_EDGE(FROM TmpVertex TO TmpVertex);

// prune_betweenness: suspect components, and the shortest paths from one batch of sources.
CREATE NODE TABLE TmpSuspect(
  vid INT64 PRIMARY KEY, candidate INT64, size INT64, ball INT64, distance INT64, stride INT64,
  flow INT64, reach INT64);
CREATE REL TABLE TMP_NEAR(FROM TmpSuspect TO TmpSuspect);
CREATE REL TABLE TMP_PATH(FROM TmpSuspect TO TmpSuspect, hops INT64, paths INT64, share INT64, flow INT64);

// cluster: contested components. The vertex whose vid is a cluster's `label` carries the facts about the whole.
CREATE NODE TABLE TmpCluster(
  vid INT64 PRIMARY KEY, label INT64, bound INT64, records INT64, type STRING, quotas INT64[],
  choice INT64, chose INT64, eager BOOL, merged INT64);
CREATE REL TABLE TMP_TIE(FROM TmpCluster TO TmpCluster, tier INT64, weight INT64);

// persist: groups, and the PIDs that their members hold or once held.
CREATE NODE TABLE TmpGroup(vid INT64 PRIMARY KEY);
CREATE NODE TABLE TmpPrior(vid INT64 PRIMARY KEY, active BOOL, anchored BOOL, partner INT64, claim INT64);
CREATE REL TABLE TMP_OVERLAP(FROM TmpGroup TO TmpPrior, anchors INT64, weight INT64, claim INT64);

// rank: entities, and the share of its score that each passes along a reference.
CREATE NODE TABLE TmpRanked(vid INT64 PRIMARY KEY, score INT64);
CREATE REL TABLE TMP_FLOW(FROM TmpRanked TO TmpRanked, weight INT64, total INT64);
