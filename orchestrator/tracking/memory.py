from orchestrator.tracking.remembered import former_trackers, remember

__all__ = ["former_trackers", "remember"]
