"""Helpers that know nothing of OpenGL or of tensors."""
