"""report.html: one page, made from run.json's content, the model and a bounded sample of users."""
