"""Serves LLaMA-Factory's WebUI on loopback. The argument is the port.

`llamafactory-cli webui` would also open a browser, which as our child would be closed with us.
"""

import importlib
import sys

if __name__ == "__main__":
    importlib.import_module("llamafactory.extras.misc").fix_proxy(ipv6_enabled=False)
    page = importlib.import_module("llamafactory.webui.interface").create_ui()
    page.queue().launch(server_name="127.0.0.1", server_port=int(sys.argv[1]), share=False)
