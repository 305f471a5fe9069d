// persist/heirs: for each active prior with no partner, the group that it redirects to: its best overlap
// among those that it may pass to. A prior that is not returned retires.
MATCH (g:TmpGroup)-[o:TMP_OVERLAP]->(p:TmpPrior)
WHERE p.active AND p.partner < 0 AND (o.anchors > 0 OR NOT p.anchored)
WITH p.vid AS prior, max(o.claim) AS best, collect({label: g.vid, claim: o.claim}) AS offers
UNWIND offers AS choice
WITH prior, best, choice WHERE choice.claim = best
RETURN prior, min(choice.label) AS label
