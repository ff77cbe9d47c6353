"""Entity resolution: which records describe the same thing."""
