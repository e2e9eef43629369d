/* Runs the command in "<this program>.txt" with this program's arguments; @DIR@ is its folder. */
#include <stdio.h>
#include <wchar.h>
#include <windows.h>

static wchar_t self[2048], prefix[4096], line[65536];

int wmain(void) {
  char bytes[4096] = {0};
  GetModuleFileNameW(NULL, self, 2000);
  FILE *file = _wfopen(wcscat(self, L".txt"), L"rb");
  if (!file || !fread(bytes, 1, sizeof bytes - 1, file)) return 127;
  MultiByteToWideChar(CP_UTF8, 0, bytes, -1, prefix, 4096);
  *wcsrchr(self, L'\\') = 0;
  wchar_t *rest = prefix;
  for (wchar_t *mark; (mark = wcsstr(rest, L"@DIR@")); rest = mark + 5) wcscat(wcsncat(line, rest, mark - rest), self);
  wchar_t *arguments = GetCommandLineW();
  for (int quoted = 0; *arguments && (quoted || *arguments != L' '); arguments++) quoted ^= *arguments == L'"';
  wcscat(wcscat(line, rest), arguments);

  STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
  startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
  startup.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
  startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  PROCESS_INFORMATION child;
  DWORD code = 127;
  if (CreateProcessW(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) {
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
  }
  return code;
}
