"""Generic programs that whole families of kernels share."""
