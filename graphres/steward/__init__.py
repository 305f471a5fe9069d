"""What a data steward does between runs: decisions, erasure, rollback and retraction."""
