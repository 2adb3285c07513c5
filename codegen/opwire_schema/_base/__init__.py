"""Problems, limits, files and git: what knows nothing of schemas."""
