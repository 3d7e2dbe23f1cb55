"""A recording, or a list of them, to utterances: the steps of the front end, put together."""
