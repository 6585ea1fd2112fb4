"""The paper's encoder-decoder, written for one trial. `trainable.cohort` batches it with vmap."""
