"""A microphone, through PortAudio."""

import logging
from collections.abc import Iterator

from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError

try:
    import sounddevice
except OSError as error:  # its wheels for macOS and Windows hold the library, and the one for Linux does not
    raise MsaError(f"{error}. Install it, as with: sudo apt install libportaudio2") from error

log = logging.getLogger(__name__)

_BLOCKS_A_SECOND = 20


class Microphone:
    """`choice` is a device's number, a part of its name, or empty for the system's default."""

    def __init__(self, choice: str, rate: int | None) -> None:
        self._device = int(choice) if choice.isdecimal() else choice or None
        try:
            found = sounddevice.query_devices(self._device, "input")
        except (ValueError, sounddevice.PortAudioError) as error:
            raise _not_found(choice) from error
        self.name = f"microphone {found['name']}"
        self.rate = rate or round(found["default_samplerate"])

    def blocks(self) -> Iterator[Floats]:
        try:
            with sounddevice.InputStream(self.rate, device=self._device, channels=1, dtype="float32") as stream:
                while True:
                    block, has_overflowed = stream.read(self.rate // _BLOCKS_A_SECOND)
                    if has_overflowed:
                        log.warning("Some sound from the %s was lost, since it was not read in time", self.name)
                    yield block
        except sounddevice.PortAudioError as error:
            raise MsaError(
                f"Cannot record from the {self.name} ({error}). Check that it is plugged in and not in use."
            ) from error


def _not_found(choice: str) -> MsaError:
    devices = [device for device in sounddevice.query_devices() if device["max_input_channels"]]
    if not devices:
        return MsaError("This machine has no microphone. Plug one in, or name a pipe or a stream.")
    problem = f"No single microphone goes by '{choice}'" if choice else "No microphone is the default"
    listed = [f"  mic:{device['index']}  {device['name']}" for device in devices]
    return MsaError("\n".join([f"{problem}. Choose one of these:", *listed]))
