"""Fine-tuning a model of `transformers`, which is imported here and nowhere else in training."""
