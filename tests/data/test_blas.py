"""BLAS gets its threads back."""

import subprocess
import sys

# In a process of its own, since the tests hold BLAS to one thread throughout.
PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
import numpy, threadpoolctl
from plainfit.data.passes.blas import one_blas_thread

def threads():
    return threadpoolctl.threadpool_info()[0]["num_threads"]

with ThreadPoolExecutor(1) as setter:
    setter.submit(threadpoolctl.threadpool_limits, 2).result()
limit = one_blas_thread()
with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as last:
    first.submit(limit.__enter__).result()
    during = threads()
    last.submit(limit.__exit__).result()
    print(during, threads())
"""


def test_one_thread_may_set_the_limit_and_another_lift_it():
    printed = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True)
    assert printed.stdout.split() == [b"1", b"2"]
