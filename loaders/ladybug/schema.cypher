// Every table of the embedded graph. docs/graph.md explains the public ones.
// `vid` is a member's stable hash; a group takes the smallest vid among its members.

CREATE NODE TABLE GraphresRun(vid INT64 PRIMARY KEY, store STRING, run INT64, token STRING, state STRING);

CREATE NODE TABLE Member(
  vid INT64 PRIMARY KEY, kind STRING, source STRING, id STRING,
  component INT64, shard INT64, pruned STRING,
  type STRING, level STRING, role STRING, cap INT64, quota INT64, shared STRING, placeholder BOOL,
  crowd INT64, crowded_by STRING, touched INT64);
CREATE NODE TABLE Entity(
  vid INT64 PRIMARY KEY, pid STRING, type STRING, size INT64, name STRING,
  component INT64, touched INT64, stale BOOL);
CREATE NODE TABLE Household(vid INT64 PRIMARY KEY, pid STRING, size INT64);

CREATE REL TABLE LINK(FROM Member TO Member, count INT64, first_seen TIMESTAMP, last_seen TIMESTAMP, priority INT64);
CREATE REL TABLE `MATCH`(FROM Member TO Member, score INT64);
CREATE REL TABLE RULE(FROM Member TO Member, same BOOL);
CREATE REL TABLE REFUSED(FROM Member TO Member, level STRING, reason STRING);
CREATE REL TABLE MEMBER_OF(FROM Member TO Entity);
CREATE REL TABLE SEEN_AT(FROM Entity TO Member, count INT64, last_seen TIMESTAMP);
CREATE REL TABLE KEEPS(FROM Entity TO Member, count INT64);
CREATE REL TABLE LIVES_IN(FROM Entity TO Household);
CREATE REL TABLE IDENTIFIES(FROM Member TO Household);

// Working tables. They exist only while a step needs them.

// load: the members that a change touches, and the pairs whose edges are replaced.
CREATE NODE TABLE TmpChange(vid INT64 PRIMARY KEY, gone BOOL);
CREATE REL TABLE TMP_STALE(FROM Member TO Member);

// scope onwards: the part of one level that is being resolved. `label` names a vertex's component and,
// once `cluster` has run, its group. The vertex whose vid is the label carries the facts about the whole.
CREATE NODE TABLE TmpVertex(
  vid INT64 PRIMARY KEY, label INT64, moved INT64, shard INT64,
  role STRING, source STRING, type STRING, quota INT64, shared STRING, live BOOL, pruned STRING,
  size INT64, loose BOOL, candidate INT64, suspect BOOL, contested BOOL, mixed BOOL);
CREATE REL TABLE TMP_EDGE(FROM TmpVertex TO TmpVertex, tier INT64, weight INT64);

// prune_betweenness: one shard's suspect components, and the shortest paths from one batch of sources.
CREATE NODE TABLE TmpSuspect(
  vid INT64 PRIMARY KEY, candidate INT64, size INT64, ball INT64, distance INT64, stride INT64,
  flow INT64, reach INT64);
CREATE REL TABLE TMP_NEAR(FROM TmpSuspect TO TmpSuspect);
CREATE REL TABLE TMP_PATH(FROM TmpSuspect TO TmpSuspect, hops INT64, paths INT64, share INT64, flow INT64);

// cluster: one shard's contested components.
CREATE NODE TABLE TmpCluster(
  vid INT64 PRIMARY KEY, label INT64, bound INT64, records INT64, type STRING, quotas INT64[],
  choice INT64, chose INT64, eager BOOL, merged INT64);
CREATE REL TABLE TMP_TIE(FROM TmpCluster TO TmpCluster, tier INT64, weight INT64);

// persist: the PIDs that the scope's members hold or once held.
CREATE NODE TABLE TmpPrior(vid INT64 PRIMARY KEY, active BOOL, anchored BOOL, partner INT64, claim INT64);
CREATE REL TABLE TMP_HELD(FROM TmpVertex TO TmpPrior, anchors INT64, members INT64, since INT64);
CREATE REL TABLE TMP_OVERLAP(FROM TmpVertex TO TmpPrior, anchors INT64, weight INT64, claim INT64);

// group and persist: the text that the driver has for a group's vertex.
CREATE NODE TABLE TmpText(vid INT64 PRIMARY KEY, pid STRING, name STRING);
