// persist/partners: the matching.
MATCH (p:TmpPrior) WHERE p.partner >= 0
RETURN p.vid AS prior, p.partner AS label
