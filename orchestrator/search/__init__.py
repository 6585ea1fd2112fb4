"""Runs that decide as they go: Optuna's proposals, and successive halving.

Such a run goes in rounds. `rounds.advance` reads the store and returns the manifest of the next
round, whose trials are then trained like any others. It keeps no state beside the manifest, so a
run that is killed at any point comes to the same decisions again.
"""
