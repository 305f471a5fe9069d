// persist/origins: for each group with no partner, the active prior that it has most in common with, and
// whether they share an anchor.
MATCH (g:TmpGroup)-[o:TMP_OVERLAP]->(p:TmpPrior)
WITH g.vid AS label, max(CASE WHEN p.partner = g.vid THEN 1 ELSE 0 END) AS engaged,
     max(CASE WHEN p.active THEN o.weight ELSE 0 END) AS top,
     max(CASE WHEN p.active THEN o.anchors ELSE 0 END) AS anchors,
     collect({prior: p.vid, active: p.active, weight: o.weight}) AS offers
WHERE engaged = 0 AND top > 0
UNWIND offers AS choice
WITH label, top, anchors, choice WHERE choice.active AND choice.weight = top
RETURN label, anchors > 0 AS shares_anchor, min(choice.prior) AS prior
