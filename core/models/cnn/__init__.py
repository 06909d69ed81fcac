"""The convolutional networks, on compiled kernels for a CPU and on torch for a GPU."""
