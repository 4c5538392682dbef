"""Starting a project: settings proposed from its files, and a simulated network to try."""
