"""Answers questions about the last published run."""
