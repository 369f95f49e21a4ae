description: ConvRML's Vision Transformer baseline.
based_on: convnext
network: {kind: vit}
training: {epochs: 80, warmup: 0.125}
