"""The memory that this process holds."""

import re
import sys
from pathlib import Path


def resident_bytes() -> int:
    """Now. It needs Linux."""
    return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_bytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, `getrusage` would start from the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
