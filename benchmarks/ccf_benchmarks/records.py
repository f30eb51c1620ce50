"""What every file of results records alike: hardware, versions and rounded figures."""

import os
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

_PACKAGES = ("ccf-gym", "gymnasium", "numpy", "scipy", "torch", "stable-baselines3", "daqp")


def hardware(device: str = "cpu") -> dict[str, Any]:
    """It names no host, user or path."""
    found = {"cpu": _processor(), "cores": os.cpu_count(), "system": platform.system()}
    if device.startswith("cuda"):
        import torch

        found["gpu"] = torch.cuda.get_device_name(device)
    return found


def versions(*further: str) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in (*_PACKAGES, *further):
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def rounded(value: Any, digits: int = 4) -> Any:
    """A float to so many significant digits; anything else as it is."""
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
