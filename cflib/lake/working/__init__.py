"""Working data on the executors: how it is carried, summed and kept."""
