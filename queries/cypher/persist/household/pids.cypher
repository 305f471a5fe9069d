// persist/household/pids: give households the PIDs that they inherit.
MATCH (t:TmpText)
MATCH (h:Household {vid: t.vid})
SET h.pid = t.pid
