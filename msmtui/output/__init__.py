"""Pages as files: CSV, JSON, figures and the HTML report."""
