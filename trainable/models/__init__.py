"""The models, each written for one trial. `trainable.cohort` batches them with vmap."""
