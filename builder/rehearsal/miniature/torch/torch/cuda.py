"""The miniature can use no GPU."""


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0
