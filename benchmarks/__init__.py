"""Run one with `uv run python -m benchmarks.NAME --help`. docs/benchmarks.md has the figures."""
