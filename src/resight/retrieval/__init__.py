"""One photo against many: the index, LNBNN, the classic matchers and search."""
