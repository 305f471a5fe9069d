// persist/household/pids: give each new household its PID.
MATCH (t:TmpText)
MATCH (h:Household {vid: t.vid})
SET h.pid = t.text
