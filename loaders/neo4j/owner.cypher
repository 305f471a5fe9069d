// Which store owns this database, if any.
MATCH (owner:GraphresOwner)
RETURN owner.store
