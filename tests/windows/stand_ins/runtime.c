/* The few symbols of the C runtime and of amdhip64 that the miniature's code refers to. */
#ifdef PROGRAM_START
int main(void);
int mainCRTStartup(void) { return main(); }
#elif defined(HIP_RUNTIME)
int hipLaunchKernel() { return 100; }
int __hipPopCallConfiguration() { return 100; }
int __hipRegisterFatBinary() { return 0; }
int __hipRegisterFunction() { return 0; }
int __hipUnregisterFatBinary() { return 0; }
#else
int atexit(void (*function)(void)) { return 0; }
int _fltused;
unsigned long long __security_cookie = 1;
void __security_check_cookie(unsigned long long cookie) {}
int _DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }
#endif
