"""Frontier-Engineering: each task has one program to improve, and a verifier that scores it."""
