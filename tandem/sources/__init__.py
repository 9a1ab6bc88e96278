"""Frames from videos, folders of images and cameras."""
