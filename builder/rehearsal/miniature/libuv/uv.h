#ifdef _WIN32
extern "C" __declspec(dllexport) unsigned uv_version();
#else
extern "C" unsigned uv_version();
#endif
