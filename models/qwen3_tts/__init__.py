"""Qwen3-TTS: a talker and a code predictor, before a causal codec."""
