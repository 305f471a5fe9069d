// The members that were set aside.
MATCH (former:GraphresFormer) WHERE former.id IS NOT NULL
RETURN former.source, former.id
