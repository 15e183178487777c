"""Starts a local Dask cluster and prints its address. When standard input ends, it prints how many tasks ran."""

import sys

import distributed

cluster = distributed.LocalCluster(
    n_workers=2, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
print(cluster.scheduler.n_tasks)
