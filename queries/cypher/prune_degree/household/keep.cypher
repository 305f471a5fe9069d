// prune_degree/household/keep: each touched person keeps one identifier of each type, hubs aside: the most
// seen, then the latest, then the smallest vid.
// Fills:   KEEPS.
MATCH (p:Entity)-[s:SEEN_AT]->(h:Member) WHERE p.touched = $run AND h.crowd = 0
WITH p.vid AS src, h.source AS type, max(s.count) AS most,
     collect({vid: h.vid, seen: s.count, at: s.last_seen}) AS places
UNWIND places AS place
WITH src, type, most, place WHERE place.seen = most
WITH src, type, most, max(place.at) AS latest, collect(place) AS tied
UNWIND tied AS home
WITH src, type, most, latest, home WHERE latest IS NULL OR home.at = latest
WITH src, type, most, min(home.vid) AS dst
RETURN src AS src, dst AS dst, most AS count
