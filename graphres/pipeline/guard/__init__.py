"""The guard, which holds a run whose result is abnormal, before anything is committed.

| Module | Job |
|---|---|
| `judge` | applies the limits to all that follows |
| `entities` | finds the known entities that merge, split, retire or lose an opt-out |
| `excuses` | finds those that do so for an expected reason |
| `records` | finds the records that are deleted, or lose their values, or become someone else |
| `causes` | finds the source or file that is behind most of it |
| `verdict` | the result, as data and in words |
"""
