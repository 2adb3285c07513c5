"""Text: the tokenizer and chat template that a GGUF file carries."""
