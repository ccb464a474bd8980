"""Results to pages, figures and tables. Computes nothing."""
