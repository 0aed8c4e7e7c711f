"""The GPU benchmark: see docs/gpu.md."""
