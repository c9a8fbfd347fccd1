"""Every feature through every interface, on inputs of every kind and size."""
