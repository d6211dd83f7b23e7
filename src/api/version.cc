namespace onnxtrim {}
