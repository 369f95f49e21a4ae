description: The Lensless Imaging Transformer, with its schedule for DLMD.
based_on: convnext
network: {kind: lit}
training: {steps: 240000, warmup: 0.1667, learning_rate: 6.0e-5, weight_decay: 0.1}
