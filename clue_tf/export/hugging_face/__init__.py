"""The `transformers` format: a whole model as one ONNX graph over a stock tokenizer's ids.

A model's words and n-grams are no function of an encoder's pieces, one by one. But the pieces spell
the text, so the graph reads the characters back, splits them into words and hashes those as
clue_tf does.
"""
