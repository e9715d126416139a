"""Where computation runs: threads, a PyTorch device, or the workers of a Dask cluster."""
