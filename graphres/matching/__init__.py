"""Fuzzy matching: from records' columns to scored pairs. docs/matching.md explains the method.

infer ─ align ─ features ─ blocking ─ compare ─ score        once, to make a model: train (em, learn_rules)
"""
