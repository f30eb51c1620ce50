"""Speed measurements, each beside its peers."""
