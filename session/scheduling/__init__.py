"""Who is served next, and how many fit. It holds no tensors and reads no clock."""
