// Takes the IDs from erased members that were set aside. The analysts' relationships to them stay.
MATCH (former:GraphresFormer) WHERE [former.source, former.id] IN $keys
REMOVE former.id
