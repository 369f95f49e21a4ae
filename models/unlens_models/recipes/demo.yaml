description: The live model of the simulated random multi-focal lenslet camera.
simulated_mask: rml
network:
  passes:
    - {widths: [16, 32, 48, 64], down: [0, 0, 1, 0], up: [0, 1, 0]}
    - {widths: [16, 32, 48, 64], down: [0, 1, 1, 0], up: [1, 1, 0]}
