import shutil
import subprocess

import pytest
import yaml

from tools.standalone import ROOT


def test_compose_accepts_the_file_and_binds_only_loopback():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"]).returncode:
        pytest.skip("Docker Compose is not installed")
    done = subprocess.run([*command, "config"], cwd=ROOT, capture_output=True, check=True)
    services = yaml.safe_load(done.stdout)["services"]
    assert set(services) == {"master", "worker", "history"}
    assert int(services["worker"]["deploy"]["replicas"]) == 2
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 3
    assert all("127.0.0.1" in str(port) for port in ports)
    assert all("/data" in str(service["volumes"]) for service in services.values())
