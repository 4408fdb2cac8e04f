"""Runs a command, and writes its seconds, CPU seconds, peak memory and exit status to a file.

A child's peak memory starts from its parent's, so the parent has to be this small.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - began
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    with open(report, "w") as file:
        print(seconds, usage.ru_utime + usage.ru_stime, megabytes, status, file=file)
