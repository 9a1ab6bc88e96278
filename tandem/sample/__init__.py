"""A drive through the Gazebo town, by day and then at dusk, with its truth. CREDITS.md has the meshes' licences."""

from pathlib import Path

VIDEO = Path(__file__).with_name("town.mp4")
TRUTH = Path(__file__).with_name("town.json")
FPS = 10
FRAMES = {"day": range(250), "dusk": range(250, 500)}
