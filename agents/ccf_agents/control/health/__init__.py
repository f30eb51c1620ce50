"""Signs that a closed loop has gone wrong. Each check keeps its past in an immutable record."""
