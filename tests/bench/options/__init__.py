"""What the kernel benchmark leaves out: masks, indices, rare types and the glue ops."""
