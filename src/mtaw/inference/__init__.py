"""From prefixes to lists: in PyTorch on any device, or from the same modules exported to ONNX."""
