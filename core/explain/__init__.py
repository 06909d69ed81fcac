"""What a model leans on: relevance, by row and pooled, and reliance."""
