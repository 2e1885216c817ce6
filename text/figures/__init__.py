"""Figures in Chinese, Japanese, Korean, Russian and Hindi: shapes in common, words apiece."""
