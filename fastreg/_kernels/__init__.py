"""numba kernels. Nothing here imports from the layers above."""
