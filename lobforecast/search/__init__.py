"""The study: trials in worker processes, the choice among them, and the holdout."""
