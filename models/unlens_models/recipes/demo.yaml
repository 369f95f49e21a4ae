description: The live model of the simulated random multi-focal lenslet camera.
simulated_mask: rml
network:
  passes:
    - {widths: [16, 32, 64, 96], down: [1, 1, 1, 2], up: [1, 1, 1]}
