description: ConvRML's Swin Transformer baseline.
based_on: convnext
network: {kind: swin}
