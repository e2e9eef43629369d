#pragma once
#ifdef _WIN32
#define MINI_API extern "C" __declspec(dllexport)
#else
#define MINI_API extern "C"
#endif
