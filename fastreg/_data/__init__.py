"""The door: what users hold becomes a few canonical types, checked once."""
