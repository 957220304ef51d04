"""Measures the speed of the text cache beside its peers: `python -m benchmarks.speed --help`."""
