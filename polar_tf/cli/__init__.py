"""The command-line interface: flag parsing, help text and exit statuses."""
