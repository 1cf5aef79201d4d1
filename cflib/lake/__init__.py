"""Where data lies, and how it is read, cleaned, kept during a job and published."""
