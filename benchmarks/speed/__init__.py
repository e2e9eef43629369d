"""Times the product against the manual procedure, on a scaled miniature."""
