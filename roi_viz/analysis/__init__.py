"""Experiments built on the engine: sweeps, audits, proposals and exercises."""
