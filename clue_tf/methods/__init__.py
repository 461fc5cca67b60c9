"""The ways to fit a model. Each is `fit(corpus, config, recorder)`, and returns it in memory."""
