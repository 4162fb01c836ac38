"""One run: seal, train, freeze, estimate, roll out, record."""
