"""Languages other than English, read from Unicode CLDR data."""
