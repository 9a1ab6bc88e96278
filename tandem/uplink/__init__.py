"""The way of the video from the camera to the store."""
