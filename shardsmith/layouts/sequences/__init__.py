"""Makes sequences of the rows of tables: one for each group, or for each window."""
