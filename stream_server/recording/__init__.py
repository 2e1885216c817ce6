"""Speech into files: what ``legato say`` and ``save`` are made of."""
