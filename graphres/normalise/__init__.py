"""Turns values as people write them into values that can be compared."""
