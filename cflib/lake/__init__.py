"""Reading events, storing working tables and publishing run folders."""
