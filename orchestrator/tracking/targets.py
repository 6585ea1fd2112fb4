from orchestrator.tracking.destinations import Destination, destinations_of

Target = Destination
targets_of = destinations_of
