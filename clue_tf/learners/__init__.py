"""The ways to fit one part of a model: a network, a frozen encoder or a linear model."""
