"""Where work runs: devices, processes, a cluster, and jobs in the background."""
