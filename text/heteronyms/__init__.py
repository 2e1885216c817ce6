"""English words that are spelled alike and said differently, told apart by their context."""
