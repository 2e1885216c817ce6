"""Kyutai's Pocket TTS: a small transformer that makes a latent every 80 ms, on a CPU."""
