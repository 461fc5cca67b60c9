"""Pretrained encoders: their architectures, reading one, and storing its table in few bytes."""
