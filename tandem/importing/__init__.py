"""Makes a bundle of a detector that a user exported as ONNX. It needs no torch."""
