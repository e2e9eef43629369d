"""Makes a real torch behave as one built without distributed. `apply` puts this file into an environment."""

import sys
from importlib.machinery import ExtensionFileLoader

ENTRY_POINTS = ("_c10d_init", "_rpc_init", "_dist_autograd_init", "_faulty_agent_init")


def watch():
    """torch looks for these as it starts, so they have to go as soon as its extension has loaded."""
    execute = ExtensionFileLoader.exec_module

    def execute_and_strip(loader, module):
        execute(loader, module)
        if module.__name__ == "torch._C":
            for name in ENTRY_POINTS:
                vars(sys.modules["torch._C"]).pop(name, None)

    ExtensionFileLoader.exec_module = execute_and_strip


def apply(site_packages):
    import shutil

    shutil.copy(__file__, site_packages / "without_distributed.py")
    (site_packages / "without_distributed.pth").write_text("import without_distributed as w; w.watch()\n")
