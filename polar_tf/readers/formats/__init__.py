"""File formats. Each reader yields `Chunk`s, and knows nothing about posts."""
