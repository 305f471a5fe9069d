// prune_degree/hubs: count each identifier's neighbours by type, against that type's cap.
// Returns: each hub, with the most numerous type that is over its cap (ties: the first by name).
// Cost:    one pass over the edges.
MATCH (m:TmpCounted)-[s:TMP_SEEN]->(:TmpCounted)
WITH m.vid AS vid, s.type AS type, s.cap AS cap, count(*) AS seen
WHERE seen > cap
WITH vid, max(seen) AS crowd, collect({type: type, seen: seen}) AS crowds
UNWIND crowds AS c
WITH vid, crowd, c WHERE c.seen = crowd
RETURN vid, crowd, min(c.type) AS crowded_by
