// persist/propose: one round of Gale-Shapley, over the priors that are $active or not, and share an anchor or not
// ($anchored). Each free group proposes to its favourite among the priors that would have it (ties: the smaller vid,
// which is the older PID). Each prior takes its best proposal (ties: the smaller vid), which frees its former partner.
// Returns: how many priors took a new partner. Repeat until none does.
MATCH (g:TmpGroup)-[o:TMP_OVERLAP]->(p:TmpPrior)
WITH g.vid AS suitor, p.vid AS prior, o.claim AS claim, CASE WHEN p.partner = g.vid THEN 1 ELSE 0 END AS taken,
     CASE WHEN p.active = $active AND (o.anchors > 0) = $anchored AND (o.anchors > 0 OR NOT p.anchored)
            AND (o.claim > p.claim OR (o.claim = p.claim AND g.vid < p.partner))
          THEN o.weight ELSE 0 END AS weight
WITH suitor, max(taken) AS engaged, max(weight) AS top, collect({prior: prior, claim: claim, weight: weight}) AS offers
WHERE engaged = 0 AND top > 0
UNWIND offers AS choice
WITH suitor, top, choice WHERE choice.weight = top
WITH suitor, min(choice.prior) AS favourite, collect(choice) AS tied
UNWIND tied AS pick
WITH suitor, favourite, pick WHERE pick.prior = favourite
WITH favourite, max(pick.claim) AS best, collect({suitor: suitor, claim: pick.claim}) AS proposals
UNWIND proposals AS proposal
WITH favourite, best, proposal WHERE proposal.claim = best
WITH favourite, best, min(proposal.suitor) AS partner
MATCH (q:TmpPrior {vid: favourite})
SET q.partner = partner, q.claim = best
RETURN count(*) AS n
