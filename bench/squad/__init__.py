"""The article's SQuAD grid: the same passages carried as text, as a summary and as pages."""
