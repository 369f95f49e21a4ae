"""The appliance: cameras, the live pipeline and the web pages."""
