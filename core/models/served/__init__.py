"""Models that answer from elsewhere: an endpoint, an LLM, a function whose calls are paid for, or a column."""
