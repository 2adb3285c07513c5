"""What a schema edit does to stored files: the changes, their proof, and the lock."""
