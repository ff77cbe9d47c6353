"""`report.html`: one offline page, made from `run.json` alone. A job adds a panel as a template."""
