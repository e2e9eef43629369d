"""A pytest plugin that keeps an even sample of the collected tests."""

SIZE = 250


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.nodeid)
    items[:] = items[:: max(1, len(items) // SIZE)]
