"""Text: the tokenizer and chat template stored in a GGUF file."""
