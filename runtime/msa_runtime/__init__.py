"""Score what someone says, with how it sounds and how they look, from an exported bundle."""

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.engines.session import turn_off_telemetry
from msa_runtime.errors import MsaError, PartlyReadError
from msa_runtime.load import read
from msa_runtime.predictor import Predictor

turn_off_telemetry()

__all__ = ["MsaError", "PartlyReadError", "Predictor", "Utterance", "Utterances", "read"]
