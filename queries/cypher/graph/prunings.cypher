// graph/prunings: every pruned identifier, with what its reason needs.
MATCH (m:Member) WHERE m.pruned IS NOT NULL
RETURN m.vid AS vid, m.pruned AS pruned, m.crowd AS crowd, m.crowded_by AS crowded_by
