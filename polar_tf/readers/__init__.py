"""Reads files into tables of posts and accounts. `post_reader.py` is the entry point."""
