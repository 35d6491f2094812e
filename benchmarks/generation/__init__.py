"""Generating text, against llama.cpp, CTranslate2 and ONNX Runtime."""
