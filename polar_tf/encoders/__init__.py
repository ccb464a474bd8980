"""VGG16 features and word vectors, with their caches."""
