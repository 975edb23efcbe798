"""The networks, by the architecture name that checkpoints and `hub_configs` use."""

from unhiss.networks.base import Network
from unhiss.networks.matse import Matse
from unhiss.networks.muse import Muse
from unhiss.networks.semsb import Semsb

ARCHITECTURES: dict[str, type[Network]] = {kind.architecture: kind for kind in (Muse, Matse, Semsb)}
