"""The front door for Python. It runs the service's own operations in the caller's process."""
