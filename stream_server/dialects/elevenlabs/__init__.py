"""ElevenLabs: two websockets and four HTTP routes under ``/v1/text-to-speech/{voice}``."""
