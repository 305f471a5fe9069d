// Deletes the nodes that were set aside and that nothing holds on to any more.
MATCH (former:GraphresFormer) WHERE NOT EXISTS { (former)--() }
DELETE former
