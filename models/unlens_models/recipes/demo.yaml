description: The live model of the simulated random multi-focal lenslet camera.
based_on: live
simulated_mask: rml
