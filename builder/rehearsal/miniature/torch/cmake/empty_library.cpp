extern "C" __declspec(dllexport) int stand_in() { return 0; }
