"""Networks described so that any kernel can run them, and the parts that families share."""
