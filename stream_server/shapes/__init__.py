"""The fields of every request and reply, as models that both check and describe them."""
