"""Run a command, and print its time, peak memory and output as JSON.

A child's peak memory starts from its parent's, so the parent has to be as small as this.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e6
    print(json.dumps({"seconds": seconds, "megabytes": megabytes, "output": done.stdout}))
    sys.exit(done.returncode)
