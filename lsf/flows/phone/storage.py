"""A flow's folder: `flow.json` and `weights.safetensors`."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from datamodules.files import file_hash
from datamodules.outputs import publishing
from datamodules.phones import PHONES
from datamodules.records import InputError
from lsf.flows.calibration import Calibration
from lsf.flows.phone.design import Design
from lsf.flows.phone.flow import PhoneFlow
from lsf.flows.phone.inventory import Inventory

FLOW_FORMAT = 2


@dataclass
class Description:
    """The content of `flow.json`. The defaults are what format 1 leaves unsaid."""

    format: int
    design: Design
    calibration: Calibration | None
    phones: tuple[str, ...] = PHONES


def save_phone_flow(flow: PhoneFlow, folder: Path) -> None:
    weights = {key: value.half().contiguous() for key, value in flow.own_state().items()}
    description = Description(FLOW_FORMAT, flow.design, flow.calibration, flow.inventory.phones)
    with publishing() as draft:
        draft(folder / "flow.json").write_bytes(msgspec.json.encode(description))
        draft(folder / "weights.safetensors").write_bytes(save(weights))


def load_phone_flow(folder: Path, encoder: str | None = None) -> PhoneFlow:
    try:
        description = _read_description(folder / "flow.json")
        weights = load_file(folder / "weights.safetensors")
    except (OSError, KeyError, TypeError, msgspec.DecodeError, SafetensorError) as error:
        raise InputError(f"{folder}: not a flow written by `lsf fit` ({error})") from error
    design = description.design
    if design.encoder and encoder:
        design = replace(design, encoder=encoder)
    flow = PhoneFlow(design, Inventory(description.phones))
    if _tensor_shapes(weights) != _tensor_shapes(flow.own_state()):
        raise InputError(f"{folder}: the weights do not fit flow.json and its encoder")
    flow.load_state_dict(weights, strict=False)
    flow.calibration = description.calibration
    flow.origin = f"{flow.front_end.identity} {file_hash(folder / 'weights.safetensors')}"
    return flow.eval().requires_grad_(False)


def _read_description(path: Path) -> Description:
    content = msgspec.json.decode(path.read_bytes())
    if content["format"] > FLOW_FORMAT:
        raise InputError(f"{path.parent}: flow format {content['format']} needs a newer lsf")
    return msgspec.convert(content, Description)


def _tensor_shapes(state: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {key: tuple(value.shape) for key, value in state.items()}
