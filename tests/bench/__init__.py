"""Benchmarks. Start them with tests/bench/run."""
