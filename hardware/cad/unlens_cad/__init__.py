"""The printable parts, as functions of their dimensions. All lengths are in millimetres."""
