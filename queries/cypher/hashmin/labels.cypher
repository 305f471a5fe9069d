// hashmin/labels: every vertex in scope with its label: its component now, its group after `cluster`.
MATCH (v:TmpVertex)
RETURN v.vid AS vid, v.label AS label, v.live AS live
