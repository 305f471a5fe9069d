// load/household/seen_at: join each person formed in run $run to the household identifiers of its members.
// Fills:   SEEN_AT. One row can hold a person's cookie, email and user ID at once, so the count is that of
//          the type seen most, not the sum over all types.
MATCH (p:Entity)<-[:MEMBER_OF]-(m:Member) WHERE p.touched = $run AND p.type = 'person'
WITH p.vid AS src, m
MATCH (m)-[l:LINK]-(h:Member) WHERE h.level = 'household'
WITH src, h.vid AS dst, m.source AS source, sum(l.count) AS seen, max(l.last_seen) AS latest
WITH src, dst, max(seen) AS most, max(latest) AS last_seen
RETURN src AS src, dst AS dst, most AS count, last_seen AS last_seen
