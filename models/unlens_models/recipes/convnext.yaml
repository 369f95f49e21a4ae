description: ConvRML, a ConvNeXt encoder with a wide decoder. It uses no PSF.
network: {kind: convnext}
training:
  epochs: 35
  batch: 6
  learning_rate: 5.0e-4
  warmup: 0.2857  # ten epochs
  final_rate: 1.0e-5
  weight_decay: 1.0e-3
