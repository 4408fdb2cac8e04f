"""Where a workspace's commands run: a sandbox with its own home, loopback and services."""
