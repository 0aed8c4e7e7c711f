"""The Python package, copies included, against PyTorch in the same process."""
