"""Keeping verifiers and their password secret: .fcref archives and SealedSecret values."""
