"""The decoder stack, its cache and its sampler, shared by the Higgs and OmniVoice families."""
