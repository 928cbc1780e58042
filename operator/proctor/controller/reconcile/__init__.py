"""Pure functions from what is observed, and the time, to actions and status. No I/O happens here."""
