"""What the end-to-end tests share. It knows memtrace only as a user does."""
