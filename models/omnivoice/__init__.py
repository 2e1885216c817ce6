"""OmniVoice: masked-diffusion speech over the Higgs codec."""
