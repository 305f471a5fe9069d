// prune_degree/household/release: touched people give up the identifiers that they kept.
MATCH (p:Entity)-[k:KEEPS]->(:Member) WHERE p.touched = $run
DELETE k
