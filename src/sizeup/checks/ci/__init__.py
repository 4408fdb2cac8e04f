"""Reads a project's CI into jobs, and accounts for each of its steps."""
