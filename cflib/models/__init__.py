"""The models: how each is fitted, and the one class that recommends, saves and loads."""
