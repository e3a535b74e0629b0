"""The arithmetic between a two-stage detector's networks, and its evaluation. Start at `pipeline.py`."""
