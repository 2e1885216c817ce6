"""The Higgs Audio v2 tokenizer, shared by Higgs v3, Higgs v2 and OmniVoice."""
