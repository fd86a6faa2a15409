"""Tools for those who write plugins: the conformance checks and the scaffold."""
