"""The SBOM, judged by the CycloneDX project's own validator."""

import io
import json
import tarfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from builder.config.lock import Pin
from builder.host.files import sha256
from builder.wheels.bundle import BundleFile, Manifest
from builder.wheels.sbom import make_sbom
from tests.synthetic_wheels import write_wheel


@pytest.fixture
def bundle(tmp_path):
    sdist = tmp_path / "rocm-7.14.0.tar.gz"
    with tarfile.open(sdist, "w:gz") as archive:
        member, content = tarfile.TarInfo("rocm-7.14.0/PKG-INFO"), b"License: AMD's own terms\n"
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    requires = ["rocm[libraries]==7.14.0", "Typing_Extensions", "six; extra == 'old'"]
    torch = "torch-2.10.0+rocm7.14.0-cp312-cp312-win_amd64"
    classified = "License: Line one\n  and two\nClassifier: License :: OSI Approved :: MIT License\n"
    roles = {
        write_wheel(tmp_path, torch, {}, requires, "License: BSD-3-Clause\n"): "built",
        sdist: "rocm",
        write_wheel(tmp_path, "rocm_sdk_core-7.14.0-py3-none-any", {}): "rocm",
        write_wheel(tmp_path, "typing_extensions-4.0-py3-none-any", {}): "dependency",
        write_wheel(tmp_path, "six-1.0-py3-none-any", {}, metadata=classified): "dependency",
    }
    origins = {"torch": "https://example.org/py torch.git", "libuv": "C:\\源 码\\libuv"}
    manifest = Manifest(
        id="0123456789",
        created="2026-01-01T00:00:00+00:00",
        tool_version="0.1.0",
        stand_in=False,
        targets=("gfx1150",),
        python="3.12",
        platform="win-amd64",
        toolchain="MSVC",
        pins={n: Pin(origin=o, ref="main", resolved="a" * 40, stamp="0" * 14) for n, o in origins.items()},
        files=(
            *(
                BundleFile(name=p.name, role=r, sha256=sha256(p), size=p.stat().st_size)
                for p, r in roles.items()
            ),
            BundleFile(name="lock.json", role="document", sha256="0" * 64, size=0),
        ),
    )
    return manifest, {path.name: path for path in roles}


def test_it_validates_against_the_schema(bundle):
    validator, sbom = JsonStrictValidator(SchemaVersion.V1_6), make_sbom(*bundle)
    assert validator.validate_str(json.dumps(sbom)) is None
    sbom["components"][0]["hashes"][0]["content"] = "not a hash"
    assert validator.validate_str(json.dumps(sbom)) is not None


def test_it_describes_packages_sources_and_dependencies(bundle):
    sbom = make_sbom(*bundle)
    parts = {component["name"]: component for component in sbom["components"]}
    torch = parts["torch"]
    assert torch["purl"].startswith("pkg:pypi/torch@2.10.0%2Brocm7.14.0?")
    assert torch["hashes"][0]["content"] == sha256(bundle[1][torch["bom-ref"]])
    assert torch["licenses"] == [{"expression": "BSD-3-Clause"}]
    assert parts["rocm"]["licenses"] == [{"license": {"name": "AMD's own terms"}}]
    assert parts["six"]["licenses"] == [{"license": {"name": "MIT License"}}]
    assert "licenses" not in parts["rocm-sdk-core"]
    assert parts["torch-source"]["version"] == "a" * 40
    names = {component["bom-ref"]: name for name, component in parts.items()} | {"bundle": "bundle"}
    needs = {
        names[entry["ref"]]: {names[ref] for ref in entry["dependsOn"]} for entry in sbom["dependencies"]
    }
    assert needs["torch"] == {"rocm", "typing-extensions", "torch-source", "libuv-source"}
    assert needs["rocm"] == {"rocm-sdk-core"}


def test_the_order_of_the_files_does_not_matter(bundle):
    manifest, paths = bundle
    turned = manifest.model_copy(update={"files": manifest.files[::-1]})
    assert json.dumps(make_sbom(turned, paths)) == json.dumps(make_sbom(manifest, paths))
