"""Networks whose norms span a whole segment, and the decoder that runs one in slices of time."""
