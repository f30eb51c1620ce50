"""The agent on a real rig: devices, the clock, and what stops the plant when something fails."""
