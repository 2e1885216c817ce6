"""The code that does a decoder's arithmetic, on each kind of device."""
