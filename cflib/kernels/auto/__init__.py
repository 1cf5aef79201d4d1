"""The arithmetic of the `auto` model: its terms, their blend, and tuning the blend."""
