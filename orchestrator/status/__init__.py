"""How far a run has come, and how long it has left: the one answer that every display gives."""
