"""What a nightly build adds to a plain one: the matrix, what moved, and the handover between jobs."""
