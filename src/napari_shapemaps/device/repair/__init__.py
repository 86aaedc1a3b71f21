"""What the corrections of a device are made of: tracing by hand, and putting it together again."""
