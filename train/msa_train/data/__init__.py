"""What a model is trained on: splits, the synthetic sample, and variations of real utterances."""
