"""Any dataset of Harbor tasks."""
