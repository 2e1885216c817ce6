"""GPT-SoVITS's ``api_v2.py``, and the routes that SillyTavern knows from a fork of it."""
