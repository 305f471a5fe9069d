"""The resolution steps. Each module drives one step's queries (loops, shards) and computes nothing itself.

The steps take members, edges, rules and prior groups, and give back assignments and decisions. They know
nothing of the ledger. `resolve.Resolution` runs them in order.
"""

STEPS = ("load", "prune_degree", "scope", "hashmin", "shard", "prune_betweenness", "cluster", "group", "persist")
STOPS = (*STEPS, *(f"household.{step}" for step in STEPS))  # what --until takes
