"""Small random graphs, held against ONNX Runtime before and after simplifying. Run `python -m tests.fuzz -h`."""
