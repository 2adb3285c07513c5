"""Convert a llama-family Hugging Face model to GGUF."""
