// rank/scores: each entity that anything flows to, with its score.
MATCH (e:TmpRanked) WHERE e.score > $unit
RETURN e.vid AS vid, e.score AS score
