"""Hugging Face encoders."""
