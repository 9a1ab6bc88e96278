"""What people look at: annotated pictures, videos and scores."""
