// graph/unstamp: remove every stamp but number $keep. The new stamp is written first, so that a
// server's graph always says who owns it.
MATCH (r:GraphresRun) WHERE r.vid <> $keep
DELETE r
