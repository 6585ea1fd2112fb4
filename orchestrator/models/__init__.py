"""Pretrained models: finding one, checking its folder, pinning its content, and sizing it."""
