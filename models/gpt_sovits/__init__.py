"""GPT-SoVITS: an autoregressive model makes tokens, and SoVITS turns them into sound."""
