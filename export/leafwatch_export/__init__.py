"""From the workstation to the device: writes model files."""
