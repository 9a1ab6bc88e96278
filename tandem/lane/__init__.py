"""Lane changing in highway-env from bird's-eye pictures: the environment, its scores and its recordings."""
