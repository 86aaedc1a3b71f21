"""Following the device through the phases."""
