"""Training on several machines, through MPI. docs/methods.md gives the method."""
