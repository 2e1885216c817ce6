"""What the networks take from a reference clip. Each is loaded only while it runs."""
