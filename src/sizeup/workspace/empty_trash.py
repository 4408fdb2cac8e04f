"""Deletes what is in the folder that the argument names, for a caller who does not wait."""

import os
import sys
from contextlib import suppress

from sizeup import locks
from sizeup.workspace.disk import remove

if __name__ == "__main__":
    trash = sys.argv[1]
    with locks.hold(f"{trash}.lock"):
        for name in os.listdir(trash):
            with suppress(OSError):
                remove(os.path.join(trash, name))
