"""The statistics, on numpy and scipy.special alone: arrays in, records out.

Rows lie along the first axis. One sample is `(n,)` and a batch of equally long samples is
`(n, batch)`, so a per-sample quantity is a scalar or `(batch,)` and broadcasts either way.
NaN marks a missing input and an undefined result.
"""
