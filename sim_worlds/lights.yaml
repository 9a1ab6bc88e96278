# The town's light, by the launch argument `light`. Colours are linear RGB, and `windows` is how brightly those glow.
day:
  sky: 0.42 0.62 0.95
  ambient: 0.8 0.82 0.88
  sun: 1.0 0.96 0.88
  sun_intensity: 1.1
  sun_direction: 0.35 0.4 -0.85
  windows: 0
dusk:
  sky: 0.2 0.13 0.22
  ambient: 0.2 0.21 0.34
  sun: 1.0 0.45 0.2
  sun_intensity: 0.3
  sun_direction: -0.8 0.55 -0.2
  windows: 0.8
