"""A made-up company of any size, with its own truth. It serves `graphres demo`, the tests and the benchmarks."""
