description: Two passes of a Wiener filter and a small UNet, fast enough for live video.
network:
  passes:
    - {widths: [16, 32, 48, 64], down: [0, 0, 1, 1], up: [0, 1, 0]}
    - {widths: [16, 32, 48, 64], down: [0, 0, 1, 1], up: [1, 1, 0]}
