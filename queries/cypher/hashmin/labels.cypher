// hashmin/labels: each vertex but the smallest of its component, with the vid of that one.
MATCH (v:TmpVertex) WHERE v.moved > 0
RETURN v.vid AS vid, v.label AS label
