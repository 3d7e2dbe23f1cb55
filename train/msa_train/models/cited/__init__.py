"""The baselines that the two papers compare with, each on the same pretrained backbone as the other models."""
