__declspec(dllexport) int ggml_nelements(void) { return 40; }
