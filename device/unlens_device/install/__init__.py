"""What ties unlens to the operating system: the service, camera bindings and the SD card."""
