"""The parts of `scripts/random-programs`."""
