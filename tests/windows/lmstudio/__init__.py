"""A miniature llama.cpp, and stand-ins for LM Studio's home and for the SDK."""
