"""The half that owns the device: prompts in, samples out. It sees no text and no format."""
