"""How one cohort of trials trains: corpus, model, losses, loop, metrics and store."""
