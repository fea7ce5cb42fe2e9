"""The one path from a request to its reply: where an operation runs, and when the cache answers for it."""
