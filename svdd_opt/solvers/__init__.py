"""Arrays in, arrays out: the dual problem, its solvers, and kernel sums."""
