"""Fuzzy matching: from records' columns to scored pairs. docs/matching.md explains the method.

Finding the fields:
    profile ─ infer ─ columns ─ align (custom). `kinds` has each kind's levels.
Scoring a pair:
    values ─ features ─ blocking, related, paths ─ compare (levels, conflicts, text) ─ weigh (score, whole_row)
    `candidates` does that for a run and `rows` for one record. `linked` adds references.
Making the model, in `train`:
    frequencies, traits, equivalents ─ em (non_matches, rivals) ─ row_cuts ─ duplicate_free ─ learn_rules ─ self_check
Learning from labels:
    pool ─ fit ─ classify
"""
