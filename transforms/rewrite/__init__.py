"""What passes are written with: the driver, the matcher and `Fusion`."""
