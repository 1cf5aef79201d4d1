"""Opening a file, a folder or a table as it is stored."""
