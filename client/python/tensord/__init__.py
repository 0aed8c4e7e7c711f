"""Client of the tensord inference daemon.

with tensord.Client() as client:
    peaks = client.pool(image, "max", kernel=(3, 3), stride=2)
"""

from ._channel import Credentials
from ._clients import AsyncClient, Client
from ._errors import Error
from ._results import Backend, Results, StepReport, Stored
from ._steps import Step
from ._tensors import Resident, Typed

__all__ = [
    "AsyncClient",
    "Backend",
    "Client",
    "Credentials",
    "Error",
    "Resident",
    "Results",
    "Step",
    "StepReport",
    "Stored",
    "Typed",
]
