"""The tables that are read off the device and its motion."""
