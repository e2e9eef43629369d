/* git.exe for Wine, which cannot wait for a Linux program: asks git_bridge.py to run the real git. */
#include <stdlib.h>
#include <wchar.h>
#include <winsock2.h>
#include <windows.h>

static SOCKET bridge;
static char buffer[1 << 16];

static void send_field(const void *data, int size) {
  send(bridge, (const char *)&size, 4, 0);
  if (size) send(bridge, data, size, 0);
}

static void send_text(const wchar_t *text) { send_field(text, 2 * wcslen(text)); }

static int receive_number(void) {
  int number = 127;
  recv(bridge, (char *)&number, 4, MSG_WAITALL);
  return number;
}

static void receive_stream(DWORD stream) {
  DWORD written;
  for (int left = receive_number(), got; left > 0; left -= got) {
    if ((got = recv(bridge, buffer, min(left, (int)sizeof buffer), 0)) <= 0) exit(127);
    WriteFile(GetStdHandle(stream), buffer, got, &written, NULL);
  }
}

int wmain(int count, wchar_t **arguments) {
  WSADATA winsock;
  WSAStartup(MAKEWORD(2, 2), &winsock);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(getenv("BRIDGE_PORT")))};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  bridge = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(bridge, (struct sockaddr *)&address, sizeof address)) return 127;

  wchar_t folder[2048];
  GetCurrentDirectoryW(2048, folder);
  send_text(folder);
  send_field(&count, 4);
  for (int n = 1; n < count; n++) send_text(arguments[n]);
  for (wchar_t *entry = GetEnvironmentStringsW(); *entry; entry += wcslen(entry) + 1) send_text(entry);
  send_field("", 0);
  /* Only commands that name standard input read it; for the others it may never close. */
  if (wcsstr(GetCommandLineW(), L"--stdin") || wcsstr(GetCommandLineW(), L"-file=-") || wcsstr(GetCommandLineW(), L"fast-import"))
    for (DWORD got; ReadFile(GetStdHandle(STD_INPUT_HANDLE), buffer, sizeof buffer, &got, NULL) && got;) send_field(buffer, got);
  send_field("", 0);

  receive_stream(STD_OUTPUT_HANDLE);
  receive_stream(STD_ERROR_HANDLE);
  return receive_number();
}
