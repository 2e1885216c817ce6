"""Numbers, symbols and abbreviations as an English speaker says them."""
