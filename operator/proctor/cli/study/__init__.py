"""Several runs together: their errors, their differences, and the table of them."""
