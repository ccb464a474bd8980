"""Arrays in, statistics out. No TensorFlow and no files."""
