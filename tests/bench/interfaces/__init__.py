"""What each interface adds to an op, beside the least that its path could."""
