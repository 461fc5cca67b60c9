"""Pretrained encoders: reading one, and storing its token table in few bytes."""
