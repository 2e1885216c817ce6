"""Higgs Audio v3 and v2: one delayed row of codes a pass, batched continuously."""
