description: ConvRML, with its encoder started from ImageNet weights.
based_on: convnext
network: {imagenet: true}
