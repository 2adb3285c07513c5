"""What several tests share: samples, random inputs, independent judges."""
