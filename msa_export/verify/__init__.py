"""Checking a graph, and the examples with which other runtimes check theirs."""
