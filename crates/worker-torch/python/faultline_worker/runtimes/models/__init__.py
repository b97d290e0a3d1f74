"""The user's own ONNX files: their inputs, their reference, their timing, and the search for a wrong node."""
