from torch.extension import setup

setup("@NAME@")
