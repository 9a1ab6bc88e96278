"""`tandem demo`: from a video to real nodes that ride out a lost link."""
