"""What people look at: annotated pictures, videos, scores and HTML reports."""
