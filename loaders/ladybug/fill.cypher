// Bulk load the rows of a query. COPY costs a fifth of what CREATE does.
COPY `{table}`{columns} FROM ({query})
