"""`proctor report`: one web page with no script, that loads nothing."""
