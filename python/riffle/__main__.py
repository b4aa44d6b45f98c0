"""The benchmark and tuning harness, which pip also installs as `riffle-bench`."""

import signal
import sys

from . import _core


def main() -> int:
    for number in signal.SIGINT, signal.SIGPIPE:  # Python's own handlers would wait for the harness to end
        signal.signal(number, signal.SIG_DFL)
    return _core.run_harness(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
