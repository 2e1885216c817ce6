"""Choosing a device, and its memory, graphs and transfers."""
