// prune_degree/household/count: a household identifier is a hub when more people use it than its cap.
MATCH (:Entity)-[:SEEN_AT]->(h:Member) WHERE h.touched = $run
WITH h, count(*) AS people WHERE people > h.cap
SET h.crowd = people
