"""Contexts, textures, compiled programs and draws. The only package that imports moderngl."""
