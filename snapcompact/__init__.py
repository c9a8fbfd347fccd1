"""Draw the old turns of an LLM agent as dense PNG pages."""
