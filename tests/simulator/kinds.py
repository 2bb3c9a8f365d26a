"""A seed's last digits say which kind of simulation it is."""

from .confirms import Confirms
from .crew import CrewSimulation
from .items import MovingItems
from .sharing import Sharing
from .simulation import Simulation
from .upgrades import Twins, Upgrades

_KINDS = {2: Twins, 4: CrewSimulation, 5: Confirms, 7: Upgrades, 8: Sharing, 9: CrewSimulation}


def simulation_of(seed, open_store):
    kind = MovingItems if seed % 30 == 9 else _KINDS.get(seed % 10, Simulation)
    return kind(seed, open_store)
