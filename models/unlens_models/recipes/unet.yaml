description: The U-Net of the DLMD's authors.
based_on: convnext
network: {kind: unet}
