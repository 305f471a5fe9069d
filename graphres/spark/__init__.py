"""`run --spark`: the same run, as a series of steps over shards. docs/spark.md explains it.

These modules only bring rows together. What is done with them is done by the code of a run on one machine.

reading ─ matching (training) ─ [linking] ─ entities ─ households ─ publishing;  cluster and task carry them
"""
