description: A Wiener filter and one small UNet, fast enough for live video.
network:
  passes:
    - {widths: [16, 32, 64, 96], down: [1, 1, 1, 2], up: [1, 1, 1]}
