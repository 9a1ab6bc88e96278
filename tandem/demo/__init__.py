"""`tandem demo`: from a video to real nodes that learn its route, and ride out a lost link."""
