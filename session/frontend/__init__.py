"""The half that faces callers: text in, encoded audio out. It imports no torch."""
