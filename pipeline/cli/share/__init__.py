"""The commands that hand data to people and other tools."""
