"""Users' files to posts, tokens and super-tweets. No TensorFlow."""
