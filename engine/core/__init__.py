"""Infrastructure that every other package uses: errors, notes, arrays, labels, units, kernels and parallelism.

Importing this package imports nothing else, so the command can load `errors` and `cpu_allocation` before NumPy.
"""
