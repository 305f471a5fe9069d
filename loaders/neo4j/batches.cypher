// Does a statement's writing in transactions of bounded size, so that the heap need not hold all of it.
{read}
CALL (*) {
{write}
} IN TRANSACTIONS OF {rows} ROWS
{result}
