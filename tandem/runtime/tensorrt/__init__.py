"""TensorRT 8.6 to 11, on a Jetson or any other NVIDIA GPU."""
