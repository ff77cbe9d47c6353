import pytest

from tests.commands import write_inputs
from tests.product.surface import create_command_runner


@pytest.fixture(scope="package")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="package")
def run_variant(context, inputs, tmp_path_factory):
    return create_command_runner(inputs, tmp_path_factory.mktemp("results"))
