import pytest

from builder.config.detection import choose_targets
from builder.config.targets import find_target
from builder.errors import UsageError
from builder.host.gpus import Device, linux_devices, parse_clinfo, parse_pnp_ids

CLINFO = """HIP Library Path: C:\\WINDOWS\\system32\\amdhip64_7.dll
  Platform Name:                 AMD Accelerated Parallel Processing
  Device Type:                   CL_DEVICE_TYPE_GPU
  Board name:                    AMD Radeon(TM) Graphics
  Name:                          gfx1036
  Device Type:                   CL_DEVICE_TYPE_GPU
  Board name:                    AMD Radeon RX 5700 XT
  Name:                          gfx1010:xnack-
  Device Type:                   CL_DEVICE_TYPE_CPU
  Name:                          gfx9999
"""


def chosen(devices):
    targets, reason = choose_targets(devices)
    return [target.name for target in targets], reason


def put(root, name, **contents):
    (root / name).mkdir(parents=True)
    for file, content in contents.items():
        (root / name / file.rstrip("_")).write_text(content)


def test_a_card_wins_over_the_igpu_and_the_choice_is_explained():
    targets, reason = chosen(parse_clinfo(CLINFO))
    assert targets == ["gfx1010"] and "RX 5700 XT" in reason and "--target gfx1010,gfx1036" in reason


def test_windows_device_ids_name_the_target():
    lines = ["pci\\ven_1002&dev_150e&rev_c5|AMD Radeon(TM) Graphics", "PCI\\VEN_10DE&DEV_2684|GeForce"]
    assert chosen(parse_pnp_ids(lines))[0] == ["gfx1150"]


def test_kfd_prints_minor_and_stepping_in_hex_and_skips_the_processor(tmp_path):
    for node, simds, version in [("0", 0, 0), ("2", 80, 110501), ("10", 440, 90010)]:
        put(
            tmp_path,
            f"class/kfd/kfd/topology/nodes/{node}",
            properties=f"simd_count {simds}\ngfx_target_version {version}\n",
        )
    put(tmp_path, "class/kfd/kfd/topology/nodes/11")
    assert [device.target for device in linux_devices(tmp_path)] == ["gfx1151", "gfx90a"]


def test_without_kfd_the_pci_bus_is_read(tmp_path):
    put(tmp_path, "bus/pci/devices/a", vendor="0x1002\n", device="0x73a8\n", class_="0x030000\n")
    put(tmp_path, "bus/pci/devices/b", vendor="0x1002\n", device="0xab30\n", class_="0x040300\n")
    assert [device.pci_id for device in linux_devices(tmp_path)] == ["73A8"]
    assert chosen(linux_devices(tmp_path))[0] == ["gfx1100"]


@pytest.mark.parametrize(
    "devices",
    [[], [Device("New card", pci_id="FFFF")], [Device("iGPU", "gfx1036"), Device("New", "gfx1399")]],
)
def test_no_device_or_an_unknown_one_asks_for_a_target(devices):
    with pytest.raises(UsageError) as error:
        choose_targets(devices)
    assert "--target" in error.value.hint


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("Radeon 890M", "gfx1150"),
        ("AMD Radeon(TM) 8060S Graphics", "gfx1151"),
        ("rx7900xtx", "gfx1100"),
        ("AMD Radeon RX 9070 XT", "gfx1201"),
    ],
)
def test_a_product_name_is_a_target(name, target):
    assert find_target(name).name == target


def test_an_ambiguous_name_is_refused():
    with pytest.raises(UsageError, match="gfx1152 and gfx1153"):
        find_target("Radeon 840M")
