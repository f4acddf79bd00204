"""From readings to the numbers that a model sees. Each step keeps a map to its source columns."""
