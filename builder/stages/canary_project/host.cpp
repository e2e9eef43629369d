#include <cmath>
#include <complex>

extern "C" int canary_has_kernel();

#ifdef _WIN32
__declspec(dllexport)
#endif
int canary_sings() { return canary_has_kernel(); }
