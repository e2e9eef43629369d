"""What people do next with the same GPU."""
