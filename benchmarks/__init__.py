"""Speed beside the fastest peer, in the same run and with the answers compared: `python -m benchmarks`."""
