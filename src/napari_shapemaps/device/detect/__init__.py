"""Finding the device in one phase: its tubes, then the wire on their walls, then its rings."""
