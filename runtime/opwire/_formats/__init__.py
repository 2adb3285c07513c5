"""File formats: GGUF, `.model`, safetensors and NumPy's, and the model hub."""
