"""What the Python tests share: running, feeding and comparing models."""
