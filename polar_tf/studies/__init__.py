"""One module per question that a researcher asks."""
