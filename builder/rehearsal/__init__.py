"""Makes miniature inputs for the ordinary pipeline. Only the rehearse command imports it."""
