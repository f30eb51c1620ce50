"""The most memory that this process has held."""

import re
import sys
from pathlib import Path


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, `getrusage` would start from the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
