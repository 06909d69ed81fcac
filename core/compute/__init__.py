"""Where work runs: devices, processes and a cluster."""
