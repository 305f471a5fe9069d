"""Learning from labels: choosing pairs to ask about (`pool`), and fitting a classifier to the answers (`fit`)."""
