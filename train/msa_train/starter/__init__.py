"""The model that ships with the project: its stored weights, and the run that is made from them."""
