from tests.orchestrator.running import without_probes as without_probes
