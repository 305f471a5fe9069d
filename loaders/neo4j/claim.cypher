// Claims the database for a store, unless another got there first. Returns the owner.
MERGE (owner:GraphresOwner {vid: 0})
ON CREATE SET owner:Graphres, owner.store = $store
RETURN owner.store
